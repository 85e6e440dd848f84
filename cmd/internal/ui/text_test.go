package ui

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzNothingControlsTheTerminal(f *testing.F) {
	unsafe := func(r rune) bool {
		asciiControl := r < ' ' && r != '\t'
		highControl := r >= 0x7f && r < 0xa0
		return asciiControl || highControl || r == '\u202e'
	}
	f.Add("\x1b]52;c;AAAA\x07\x1b[2J\x9b2J\u009b2J\u202ea\rb\b")
	f.Fuzz(func(t *testing.T, text string) {
		for _, shown := range []string{Escape(text), CleanOutput(text), ShellQuote(text)} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, unsafe) {
				t.Fatalf("%q is shown as %q", text, shown)
			}
		}
	})
}

func TestEscapeNamesAByteThatIsNotUTF8(t *testing.T) {
	if got, want := Escape("caf\xe9 café"), `caf\xe9 café`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFormatBytes(t *testing.T) {
	for count, want := range map[int64]string{0: "0.0 KiB", 1536: "1.5 KiB", 1 << 20: "1.0 MiB", 3 << 30: "3.0 GiB", 1 << 50: "1024.0 TiB"} {
		if got := formatBytes(count); got != want {
			t.Errorf("%d bytes: got %q, want %q", count, got, want)
		}
	}
}
