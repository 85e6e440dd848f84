package ui

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

func drives(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029'
}

// Plain writes out every character that could drive a terminal, and keeps tabs.
func Plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if quoted := strconv.QuoteRuneToASCII; r != '\t' && drives(r) {
			b.WriteString(strings.Trim(quoted(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Captured makes a line of a command's output plain: it drops the colours, and
// of a progress bar keeps what was drawn last.
func Captured(line string) string {
	line = strings.TrimRight(line, "\r")
	return Plain(ansi.Strip(line[strings.LastIndexByte(line, '\r')+1:]))
}

// Word quotes text for a shell, if it needs that.
func Word(text string) string {
	if text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:@+-") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(Plain(text), "'", `'\''`) + "'"
}

// lineWriter hands on whole lines, so that nothing else lands in the middle of one.
type lineWriter struct {
	emit    func(string)
	pending []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	const longest = 64 << 10
	w.pending = append(w.pending, p...)
	rest := w.pending
	for line, after, ok := bytes.Cut(rest, []byte("\n")); ok || len(line) > longest; line, after, ok = bytes.Cut(rest, []byte("\n")) {
		w.emit(string(line))
		rest = after
	}
	w.pending = append(w.pending[:0], rest...)
	return len(p), nil
}

func (w *lineWriter) Close() error {
	if len(w.pending) > 0 {
		w.emit(string(w.pending))
	}
	w.pending = nil
	return nil
}

// Lines returns a writer that calls emit with each line. Close ends the last.
func Lines(emit func(string)) io.WriteCloser { return &lineWriter{emit: emit} }

// Duration rounds to what a person wants to know.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprint(d.Milliseconds(), "ms")
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Hour:
		return d.Round(time.Second).String()
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", int(d.Hours()))
	}
	return fmt.Sprintf("%dd", int(d.Hours()/24))
}

// Bytes rounds a size.
func Bytes(n int64) string {
	size, units := float64(n)/1024, "KMGT"
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}
