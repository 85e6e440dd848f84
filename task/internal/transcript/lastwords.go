package transcript

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

const maxLastWords = 500

// LastWords are one line that stands for what an agent said last. The JSON names are stored state.
type LastWords struct {
	Line string `json:"line"`
	// IsQuestion says that the line asks the user something.
	IsQuestion bool `json:"is_question,omitempty"`
}

var (
	// A question mark ends a question if it follows a word, and no more of a word follows it, as in an address.
	questionMark = lazyPattern(`[\p{L}\p{N}\p{M}'"’”)\]*_` + "`" + `] ?([?؟]+['"’”)*_]*(\s|$)|？)`)
	codeSpan     = lazyPattern("`[^`]*`")
	listItem     = lazyPattern(`^(\s+|[-*•]\s|\(?\w[.)]\s|\*\*)`)
)

// lazyPattern spares the commands that read no transcript the time for compiling it.
func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func asks(line string) bool {
	return questionMark().MatchString(codeSpan().ReplaceAllString(line, "code"))
}

// LastWordsOfLine is for an agent whose messages cannot be told from its other output.
func LastWordsOfLine(line string) LastWords {
	line = strings.TrimSpace(line)
	return LastWords{Line: shorten(line, maxLastWords), IsQuestion: asks(line)}
}

// LastWordsOfOutput returns the last line of a command's output that shows anything.
func LastWordsOfOutput(output string) LastWords {
	isBreak := func(r rune) bool { return r == '\n' || r == '\r' }
	for _, line := range slices.Backward(strings.FieldsFunc(output, isBreak)) {
		if words := LastWordsOfLine(ansi.Strip(line)); words.Line != "" {
			return words
		}
	}
	return LastWords{}
}

// LastWordsOfMessage returns the question that a message ends on, or else its first line.
// It ends on one that stands in its last line of prose, or in a list that follows that.
func LastWordsOfMessage(message string) LastWords {
	lines := strings.Split(strings.TrimSpace(message), "\n")
	inCode := false
	for _, line := range slices.Backward(lines) {
		isFence := strings.HasPrefix(strings.TrimSpace(line), "```")
		if isFence {
			inCode = !inCode
		}
		if isFence || inCode || strings.TrimSpace(line) == "" {
			continue
		}
		if asks(line) {
			return LastWordsOfLine(line)
		}
		if !listItem().MatchString(line) && !isInvitation(line) {
			break
		}
	}
	return LastWords{Line: LastWordsOfLine(lines[0]).Line}
}

// isInvitation recognises the short line with which a question is often followed.
func isInvitation(line string) bool {
	line = strings.ToLower(line)
	return strings.Contains(line, "let me know") || strings.HasPrefix(line, "please ")
}

// LastWordsOfScreen takes the lines from an interactive agent's cursor upwards, and the latest answers of its model.
//
// The screen also has the agent's own decorations, and the answers include those that it does not show as a
// message, such as a title. So it is the answer that ends lowest on the screen, unless a question stands below that.
func LastWordsOfScreen(lines, answers []string) LastWords {
	var screen string
	for _, line := range lines {
		screen = lettersOf(line) + screen
	}
	message, lettersBelow := lowestAnswer(screen, answers)
	for i, line := range lines {
		// With no answer to go by, a question further up may be an old one, or the user's.
		const linesForQuestion = 4
		lettersBelow -= len(lettersOf(line))
		if lettersBelow < 0 || (message == "" && i == linesForQuestion) {
			break
		}
		if words := LastWordsOfLine(line); words.IsQuestion {
			return words
		}
	}
	return LastWordsOfMessage(message)
}

// lowestAnswer returns the one that ends last among a screen's letters, and how many of those follow it.
func lowestAnswer(screen string, answers []string) (lowest string, lettersBelow int) {
	lettersBelow = len(screen)
	for _, answer := range answers {
		ending := endingOf(answer)
		at := strings.LastIndex(screen, ending)
		if below := len(screen) - at - len(ending); ending != "" && at >= 0 && below <= lettersBelow {
			lowest = answer
			lettersBelow = below
		}
	}
	return lowest, lettersBelow
}

// lettersOf leaves out what wrapping and the rendering of Markdown change.
func lettersOf(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }), "")
}

func endingOf(answer string) string {
	const length = 16
	letters := []rune(lettersOf(answer[max(len(answer)-20*length, 0):]))
	return string(letters[max(len(letters)-length, 0):])
}
