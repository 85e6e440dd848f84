package transcript

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits of what is shown of one event, other than a message.
const (
	maxShownLines = 12
	maxShownWidth = 1000 // in bytes
)

// render returns an event as text. That is whole lines, except for a messagePart.
func render(e event) string {
	switch e.kind {
	case message, lastMessage:
		if text := strings.Trim(e.text, "\r\n"); text != "" {
			return printable(text) + "\n"
		}
	case messagePart:
		return printable(e.text)
	case toolCall:
		return excerpt("> ", "    ", e.tool+": "+e.text)
	case toolResult:
		text := excerpt("  | ", "  | ", withoutColours(e.text))
		if e.failed {
			text += "  ! failed\n"
		}
		return text
	case usage:
		return fmt.Sprintf("= %s\n", e.usage)
	case problem:
		return excerpt("! ", "  ", e.text)
	case unknown:
		return excerpt("? ", "  ", e.text)
	case plain:
		return printable(withoutColours(e.text)) + "\n"
	case started, usageSoFar:
	}
	return ""
}

// excerpt returns the first and the last lines of a text, each behind a prefix.
func excerpt(firstPrefix, prefix, text string) string {
	const kept = maxShownLines / 2

	text = strings.TrimRight(text, "\r\n")
	count := strings.Count(text, "\n") + 1
	var shown strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		number++
		isInMiddle := count > maxShownLines+1 && number > kept && number <= count-kept
		switch {
		case isInMiddle && number > kept+1:
			continue
		case isInMiddle:
			line = fmt.Sprintf("[%d more lines]", count-2*kept)
		}
		if number == 1 {
			shown.WriteString(firstPrefix)
		} else {
			shown.WriteString(prefix)
		}
		shown.WriteString(printable(shorten(strings.TrimRight(line, "\r\n"), maxShownWidth)))
		shown.WriteByte('\n')
	}
	return shown.String()
}

// shorten cuts a text that has more than limit bytes, and marks the cut.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// withoutColours drops the escape sequences that select colours.
func withoutColours(text string) string {
	var kept strings.Builder
	for {
		before, after, found := strings.Cut(text, "\x1b[")
		kept.WriteString(before)
		if !found {
			return kept.String()
		}
		rest, isColour := strings.CutPrefix(strings.TrimLeft(after, "0123456789;"), "m")
		if !isColour {
			kept.WriteString("\x1b[")
			rest = after
		}
		text = rest
	}
}

// printable spells out, as in Go source, each character with which a text could hide or rewrite what a terminal shows.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, controlsTerminal) {
		return text
	}
	var shown strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if controlsTerminal(r) {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

func controlsTerminal(r rune) bool {
	if r < utf8.RuneSelf {
		return r == unicode.MaxASCII || (r < ' ' && r != '\n' && r != '\t')
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
