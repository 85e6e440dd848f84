package message

import (
	"strings"
	"testing"
)

func TestSubjectIsNeverCutOff(t *testing.T) {
	long := strings.Repeat("word ", 20)
	for request, want := range map[string]string{
		"Fix the login":                      "Fix the login",
		"  Fix the login \r\n\r\nDetails":    "Fix the login",
		"Fix the login form. " + long:        "Fix the login form",
		"Hi. Please fix the login, " + long:  "Hi. Please fix the login",
		strings.Repeat("é", 72):              strings.Repeat("é", 72),
		strings.Repeat("字", 20) + "。" + long: strings.Repeat("字", 20),
		long:                                 "t",
		"":                                   "t",
	} {
		text := Round{Request: request}.Snapshot("t")
		if subject, _, _ := strings.Cut(text, "\n"); subject != want {
			t.Errorf("%q has the subject %q, and not %q", request, subject, want)
		}
		if !strings.Contains(text, printable(request)) {
			t.Errorf("%q lacks %q", text, request)
		}
	}
}

func TestJoin(t *testing.T) {
	for _, row := range []struct {
		name, want string
		messages   []string
	}{
		{"trailers go last, each once", "A\n\nB\n\nBody\n\nFixes: 1\nAcked-by: X", []string{"A\n\nFixes: 1\n", "B\n\nBody\n\nfixes: 1\nAcked-by: X"}},
		{"a subject is no trailer", "feat: a\n\nfix: b", []string{"feat: a", "fix: b"}},
		{"nor is prose", "A\n\nNote: this\nand that\n\nB", []string{"A\n\nNote: this\nand that", "B"}},
		{"a trailer may go on", "A\n\nB\n\nKey: one\n  two", []string{"A\n\nKey: one\n  two", "B"}},
		{"beside a sign-off, any line is one", "A\n\nB\n\n[x: y]\nSigned-off-by: X", []string{"A\n\n[x: y]\nSigned-off-by: X", "B"}},
		{"a squash! loses its subject", "A\n\nMore\n\nFixes: 1", []string{"A\n", "squash! A\n\nMore\n", "squash! A\n\nFixes: 1", "squash! A\n"}},
		{"an amend! replaces a message", "New\n\nBody\n\nB", []string{"A\n\nOld\n", "B", "amend! A\n\nNew\n\nBody\n"}},
		{"or stands for itself", "B\n\nNew", []string{"B", "amend! A\n\nNew"}},
		{"the user's edits tell nothing", "A", []string{ByHand("t"), "A"}},
		{"unless they are all", ByHand("t"), []string{ByHand("t"), ByHand("t")}},
	} {
		if got := Join(row.messages); got != row.want {
			t.Errorf("%s: got %q, want %q", row.name, got, row.want)
		}
	}
}
