package config

import (
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add("[a \"b\\\"\"] c = \" d\\\n\" ; e\n[")
	f.Fuzz(func(t *testing.T, text string) {
		Parse(text, func(string, string) {})
		got := ""
		if Parse("[a]\nb = "+Quote(text), func(_, value string) { got = value }); got != text && !strings.Contains(text, "\r") {
			t.Fatalf("%q reads back as %q", text, got)
		}
	})
}
