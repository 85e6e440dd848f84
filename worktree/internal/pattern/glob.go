package pattern

import "strings"

type outcome int

const (
	matched outcome = iota
	failed
	// The last two tell an enclosing star that taking more cannot help, which keeps matching polynomial.
	failedInComponent
	failedForGood
)

// glob matches as git's wildmatch does, byte by byte, with only ** crossing slashes.
func glob(pattern, text string) bool { return globAt(pattern, 0, text) == matched }

func globAt(pattern string, p int, text string) outcome {
	for ; p < len(pattern); p, text = p+1, text[1:] {
		c := pattern[p]
		if c == '*' {
			return star(pattern, p, text)
		}
		if text == "" {
			return failedForGood
		}
		ok := text[0] == c
		switch c {
		case '?':
			ok = text[0] != '/'
		case '\\':
			p++
			ok = p < len(pattern) && pattern[p] == text[0]
		case '[':
			if ok, p = class(pattern, p+1, text[0]); p < 0 {
				return failedForGood
			}
		}
		if !ok {
			return failed
		}
	}
	if text != "" {
		return failed
	}
	return matched
}

func star(pattern string, start int, text string) outcome {
	rest := strings.TrimLeft(pattern[start:], "*")
	p := len(pattern) - len(rest)
	crosses := p-start > 1 && (start == 0 || pattern[start-1] == '/') && (rest == "" || rest[0] == '/' || strings.HasPrefix(rest, `\/`))
	if crosses && strings.HasPrefix(rest, "/") {
		if result := globAt(pattern, p+1, text); result == matched || result == failedForGood {
			return result
		}
	}
	if rest == "" {
		if crosses || !strings.Contains(text, "/") {
			return matched
		}
		return failedInComponent
	}
	for ; text != ""; text = text[1:] {
		switch result := globAt(pattern, p, text); {
		case result == matched, result == failedForGood, result == failedInComponent && !crosses:
			return result
		case !crosses && text[0] == '/':
			return failedInComponent
		}
	}
	return failedForGood
}

// class matches c against the bracket expression whose body starts at p. It
// returns the position of the closing bracket, or -1.
func class(pattern string, p int, c byte) (ok bool, end int) {
	negated := p < len(pattern) && (pattern[p] == '!' || pattern[p] == '^')
	if negated {
		p++
	}
	literal := func() byte {
		if pattern[p] == '\\' && p+1 < len(pattern) {
			p++
		}
		return pattern[p]
	}
	for first, previous := p, -1; p < len(pattern); p++ {
		name, _, closed := strings.Cut(pattern[p:], "]")
		switch {
		case name == "" && p > first:
			return ok != negated && c != '/', p
		case pattern[p] == '-' && previous >= 0 && p+1 < len(pattern) && pattern[p+1] != ']':
			p++
			high := literal()
			ok, previous = ok || int(c) >= previous && c <= high, -1
		case closed && len(name) > 2 && strings.HasPrefix(name, "[:") && strings.HasSuffix(name, ":"):
			ranges, known := namedClass(name[2 : len(name)-1])
			if !known {
				return false, -1
			}
			for ; ranges != ""; ranges = ranges[2:] {
				ok = ok || c >= ranges[0] && c <= ranges[1]
			}
			p, previous = p+len(name), -1
		default:
			previous = int(literal())
			ok = ok || int(c) == previous
		}
	}
	return false, -1
}

// namedClass returns pairs of first and last byte.
func namedClass(name string) (string, bool) {
	ranges, ok := map[string]string{
		"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
		"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
	}[name]
	return ranges, ok
}
