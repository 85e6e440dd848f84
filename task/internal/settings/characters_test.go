package settings

import (
	"fmt"
	"strings"
	"testing"
)

func TestAFaultNamesTheCharacterInTheFile(t *testing.T) {
	for line, want := range map[string]string{
		"agent = “claude”":          "U+201C '“' (a typographic quote) at start of value",
		"agent =\u00a0'x'":          "U+00A0 (a no-break space)",
		"agent\u00a0= 'x'":          "U+00A0 (a no-break space)",
		"\u3000agent = 'x'":         "U+3000 (a special space)",
		"\ufeffagent = 'x'":         "U+FEFF (an invisible character)",
		"protect = ['é', ‘b’]":      "U+2018 '‘'",
		"protect = ['é'，'b']":       "U+FF0C '，'",
		"agent = 'é'\u200b":         "U+200B",
		"[gates.pre–commit]":        "U+2013 '–' (a typographic dash)",
		`agent = "C:\Élise"`:        "U+00C9 'É'",
		"agent = \"claude”":         "U+201D '”' (a typographic quote)",
		"```toml":                   "the fence of a Markdown code block",
		"agent = 'x'\rattempts = 2": "a carriage return alone",
		"# one\r# two":              "a carriage return alone",
		"agent = 'x' # caf\xe9":     "the byte 0xE9 is not UTF-8",
		"agent = \x93claude\x94\n":  "the byte 0x93 is not UTF-8",
	} {
		_, err := ParseProject("f", []byte("# é\n"+line+"\n"))
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "f:2: ") || !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}
