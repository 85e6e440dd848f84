package ui

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// controlsTerminal reports whether a character can move the cursor, begin an
// escape sequence or reorder the text around it.
func controlsTerminal(r rune) bool {
	const lineSeparator, paragraphSeparator = '\u2028', '\u2029'
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == lineSeparator || r == paragraphSeparator
}

// Escape makes text safe to print. Each character that could control a
// terminal is spelled out as in Go source, such as \x1b, and so is a byte that
// is not UTF-8. Tabs are kept.
func Escape(text string) string {
	var escaped strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&escaped, `\x%02x`, text[0])
		case r != '\t' && controlsTerminal(r):
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			escaped.WriteRune(r)
		}
		text = text[size:]
	}
	return escaped.String()
}

// CleanOutput makes one line of a command's output safe and readable. It drops
// the colours. Of a progress bar that redraws itself after each carriage
// return, it keeps the last drawing.
func CleanOutput(line string) string {
	line = strings.TrimRight(line, "\r")
	lastDrawn := line[strings.LastIndexByte(line, '\r')+1:]
	return Escape(ansi.Strip(lastDrawn))
}

// ShellQuote returns text as one word of a command that the user may paste.
func ShellQuote(text string) string {
	const needNoQuotes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:@+-"
	if text != "" && strings.Trim(text, needNoQuotes) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(Escape(text), "'", `'\''`) + "'"
}

const columnGap = 2

// table aligns rows in columns. Colours in the cells take up no width.
func table(indent string, rows [][]string) string {
	var widths []int
	for _, row := range rows {
		for column, cell := range row {
			if column == len(widths) {
				widths = append(widths, 0)
			}
			widths[column] = max(widths[column], ansi.StringWidth(cell))
		}
	}

	var lines []string
	for _, row := range rows {
		line := indent
		for column, cell := range row {
			padding := widths[column] - ansi.StringWidth(cell) + columnGap
			line += cell + strings.Repeat(" ", padding)
		}
		lines = append(lines, strings.TrimRight(line, " "))
	}
	return strings.Join(lines, "\n")
}

// formatDuration is the less exact the longer d is: 12ms, 3.4s, 5m6s, 7h, 8d.
func formatDuration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Hour:
		return d.Round(time.Second).String()
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", int(d.Hours()))
	default:
		return fmt.Sprintf("%dd", int(d.Hours()/24))
	}
}

// formatBytes gives a size in the largest unit, from KiB to TiB, that fits.
func formatBytes(count int64) string {
	size := float64(count) / 1024
	for _, unit := range []string{"KiB", "MiB", "GiB"} {
		if size < 1024 {
			return fmt.Sprintf("%.1f %s", size, unit)
		}
		size /= 1024
	}
	return fmt.Sprintf("%.1f TiB", size)
}

// Plural gives "1 file" or "2 files".
func Plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
