package config

import (
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add("[a \"b\\\"\"] c = \" d\\\n\" ; e\n[")
	f.Fuzz(func(t *testing.T, text string) {
		Parse(text, func(string, string) {}) // any text must end without a panic
		if strings.Contains(text, "\r") {
			return // git's syntax has no escape for it
		}
		got := ""
		Parse("[a]\nb = "+Quote(text), func(_, value string) { got = value })
		if got != text {
			t.Fatalf("%q reads back as %q", text, got)
		}
	})
}
