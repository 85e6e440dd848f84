package pattern

import "strings"

// An outcome is the result of matching the rest of a pattern against the rest of a text.
type outcome int

const (
	matched outcome = iota
	failed
	// The last two tell an earlier star that taking more of the text cannot help.
	// Without them, a pattern with many stars would take exponential time.
	failedUnlessCrossing // only a ** that crosses a slash could still match
	failedForGood
)

// glob matches as git's wildmatch does: byte by byte, and only ** crosses slashes.
func glob(pattern, text string) bool {
	return matchFrom(pattern, 0, text) == matched
}

// matchFrom matches pattern[at:] against text. It takes the whole pattern
// because the meaning of ** depends on what comes before it.
func matchFrom(pattern string, at int, text string) outcome {
	for at < len(pattern) {
		if pattern[at] == '*' {
			return matchStars(pattern, at, text)
		}
		if text == "" {
			return failedForGood
		}
		var ok bool
		switch pattern[at] {
		case '?':
			ok = text[0] != '/'
		case '\\':
			at++
			ok = at < len(pattern) && pattern[at] == text[0]
		case '[':
			ok, at = matchBracket(pattern, at+1, text[0])
			if at == malformed {
				return failedForGood
			}
		default:
			ok = pattern[at] == text[0]
		}
		if !ok {
			return failed
		}
		at++
		text = text[1:]
	}
	if text != "" {
		return failed
	}
	return matched
}

// matchStars is matchFrom where one or more stars begin at start.
func matchStars(pattern string, start int, text string) outcome {
	rest := strings.TrimLeft(pattern[start:], "*")
	end := len(pattern) - len(rest)
	// Several stars cross slashes only if they are a whole component.
	beginsComponent := start == 0 || pattern[start-1] == '/'
	endsComponent := rest == "" || rest[0] == '/' || strings.HasPrefix(rest, `\/`)
	crosses := end-start > 1 && beginsComponent && endsComponent

	if crosses && strings.HasPrefix(rest, "/") {
		// "**/" also matches no directory at all.
		result := matchFrom(pattern, end+1, text)
		if result == matched || result == failedForGood {
			return result
		}
	}
	if rest == "" {
		if crosses || !strings.Contains(text, "/") {
			return matched
		}
		return failedUnlessCrossing
	}
	// Let the stars take one more byte each time.
	for ; text != ""; text = text[1:] {
		result := matchFrom(pattern, end, text)
		if result == matched || result == failedForGood {
			return result
		}
		needsCrossing := result == failedUnlessCrossing || text[0] == '/'
		if needsCrossing && !crosses {
			return failedUnlessCrossing
		}
	}
	return failedForGood
}

// malformed is the position that matchBracket returns for an expression that is
// not closed, or that names an unknown class.
const malformed = -1

// matchBracket matches c against a bracket expression such as [!a-z[:digit:]],
// whose body begins at pattern[at]. It returns the position of the closing bracket.
func matchBracket(pattern string, at int, c byte) (ok bool, end int) {
	negated := strings.HasPrefix(pattern[at:], "!") || strings.HasPrefix(pattern[at:], "^")
	if negated {
		at++
	}
	first := at
	found := false
	// A dash makes a range only after a single byte, which is then low.
	var low byte
	afterSingleByte := false
	for ; at < len(pattern); at++ {
		// A bracket that comes first stands for itself.
		if pattern[at] == ']' && at > first {
			return found != negated && c != '/', at
		}
		isLast := at+1 == len(pattern) || pattern[at+1] == ']'
		className, isClass := cutClassName(pattern[at:])
		var member bool
		switch {
		case pattern[at] == '-' && afterSingleByte && !isLast:
			at = skipEscape(pattern, at+1)
			member = low <= c && c <= pattern[at]
			afterSingleByte = false
		case isClass:
			ranges := classRanges(className)
			if ranges == "" {
				return false, malformed
			}
			member = inRanges(ranges, c)
			at += len("[:") + len(className) + len(":")
			afterSingleByte = false
		default:
			at = skipEscape(pattern, at)
			low = pattern[at]
			member = c == low
			afterSingleByte = true
		}
		found = found || member
	}
	return false, malformed
}

// skipEscape returns the position of the byte that pattern[at] stands for.
func skipEscape(pattern string, at int) int {
	if pattern[at] == '\\' && at+1 < len(pattern) {
		return at + 1
	}
	return at
}

// cutClassName returns NAME if text begins with [:NAME:].
func cutClassName(text string) (name string, ok bool) {
	rest, opened := strings.CutPrefix(text, "[:")
	if !opened {
		return "", false
	}
	body, _, closed := strings.Cut(rest, "]")
	if !closed {
		return "", false
	}
	return strings.CutSuffix(body, ":")
}

// classRanges returns a class as pairs of first and last byte, or "" for an unknown name.
func classRanges(name string) string {
	return map[string]string{
		"alnum":  "09AZaz",
		"alpha":  "AZaz",
		"blank":  "  \t\t",
		"cntrl":  "\x00\x1f\x7f\x7f",
		"digit":  "09",
		"graph":  "!~",
		"lower":  "az",
		"print":  " ~",
		"punct":  "!/:@[`{~",
		"space":  "  \t\n\r\r",
		"upper":  "AZ",
		"xdigit": "09AFaf",
	}[name]
}

func inRanges(ranges string, c byte) bool {
	for i := 0; i < len(ranges); i += 2 {
		if ranges[i] <= c && c <= ranges[i+1] {
			return true
		}
	}
	return false
}
