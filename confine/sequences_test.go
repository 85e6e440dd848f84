package confine

import (
	"strings"
	"testing"
)

func filtered(text string, chunk int) string {
	var out strings.Builder
	filter := &sequenceFilter{to: &out}
	for ; text != ""; text = text[min(chunk, len(text)):] {
		_, _ = filter.Write([]byte(text[:min(chunk, len(text))])) // a Builder never fails
	}
	return out.String()
}

func TestSequenceFilter(t *testing.T) {
	for given, want := range map[string]string{
		"plain ° é \x1b[31mred\x1b[m\a":      "plain ° é \x1b[31mred\x1b[m\a",
		"\x1b]0;title\a":                     "\x1b]0;title\a",
		"\x1b]8;;https://a.example\x1b\\":    "\x1b]8;;https://a.example\x1b\\",
		"\x1b]11;?\a":                        "\x1b]11;?\a",
		"a\x1b]11;#ff0000\ab":                "ab",
		"a\x1b]52;c;AAAA\ab":                 "ab",
		"a\x1b]052;c;?\x1b\\b":               "ab",
		"a\x1b]1337;File=x\ab":               "ab",
		"a\x1bPtmux;\x1b\x1b]52;c;?\a\x1b\\": "a",
		"a\x1b_Gf=100\x1b\\b":                "ab",
		"a\u009d52;c;?\u009cb":               "a52;c;?b",
		"a\x1b\x00]52;c;?":                   "a\x00]52;c;?",
		"a\x1b]0;x\x18b":                     "ab",
	} {
		for _, chunk := range []int{1, 1000} {
			if got := filtered(given, chunk); got != want {
				t.Errorf("%q in pieces of %d gives %q, want %q", given, chunk, got, want)
			}
		}
	}
}

// What is dropped must not join the bytes around it into a sequence.
func FuzzSequenceFilterLeavesNothingToFilter(f *testing.F) {
	f.Add("\x1b\x1b]52;\a]52;c;?\a\xc2\x1b]52;\a\x9d")
	f.Fuzz(func(t *testing.T, text string) {
		once := filtered(text, 3)
		if filtered(once, 1000) != once || strings.Contains(once, "\x1b]52") || strings.Contains(once, "\u009d") {
			t.Fatalf("%q gives %q", text, once)
		}
	})
}
