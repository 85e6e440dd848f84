package ui

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzNothingDrivesTheTerminal(f *testing.F) {
	f.Add("\x1b]52;c;AAAA\x07\x1b[2J\x9b2J\u009b2J\u202ea\rb\b")
	f.Fuzz(func(t *testing.T, text string) {
		for _, shown := range []string{Plain(text), Captured(text), Word(text)} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(r rune) bool { return r < ' ' && r != '\t' || r >= 0x7f && r < 0xa0 || r == '\u202e' }) {
				t.Fatalf("%q is shown as %q", text, shown)
			}
		}
	})
}
