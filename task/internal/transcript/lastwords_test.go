package transcript

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestLastWordsOfMessage(t *testing.T) {
	question := func(line string) LastWords { return LastWords{Line: line, IsQuestion: true} }
	for message, want := range map[string]LastWords{
		"":                                       {},
		"Fixed it.\n\nAll tests pass.":           {Line: "Fixed it."},
		"Done.\n\nShall I go on?\n":              question("Shall I go on?"),
		"**Keep it?** I would.":                  question("**Keep it?** I would."),
		"Which one?\n\n1. Redis\n2. Postgres":    question("Which one?"),
		"Which one?\n\nLet me know.":             question("Which one?"),
		"Is this right?\n```\nx := 1\n```":       question("Is this right?"),
		"どちらにしますか？":                              question("どちらにしますか？"),
		"Why did it fail? A typo.\n\nFixed it.":  {Line: "Why did it fail? A typo."},
		"See https://a.example/?q=1":             {Line: "See https://a.example/?q=1"},
		"It now calls `empty?` first.":           {Line: "It now calls `empty?` first."},
		"Changed to:\n```\nuser.admin? \n```\n ": {Line: "Changed to:"},
	} {
		if got := LastWordsOfMessage(message); got != want {
			t.Errorf("%q gives %+v, want %+v", message, got, want)
		}
	}
}

func TestLastWordsOfOutput(t *testing.T) {
	for output, want := range map[string]LastWords{
		"one\n10%\r90%\r\n\n":              {Line: "90%"},
		"\x1b[1mGo on?\x1b[m [y/N] \x1b[m": {Line: "Go on? [y/N]", IsQuestion: true},
		"?? new.txt\n":                     {Line: "?? new.txt"},
		"?   \tpkg\t[no test files]\n":     {Line: "?   \tpkg\t[no test files]"},
	} {
		if got := LastWordsOfOutput(output); got != want {
			t.Errorf("%q gives %+v, want %+v", output, got, want)
		}
	}
}

func TestLastWordsOfScreen(t *testing.T) {
	const asked = "I found **two** ways.\n\nWhich one do you *prefer* here?\n- the fast one"
	for name, c := range map[string]struct {
		screen  string // from the top down
		answers []string
		want    LastWords
	}{
		"a wrapped question": {
			"Which one do you prefer\nhere?\nthe fast\none\nTip: use /fork", []string{"", asked, "A title"},
			LastWords{Line: "Which one do you *prefer* here?", IsQuestion: true},
		},
		"an answer to the user's question": {"Is it fixed?\nYes.\nWorked for 1s", []string{asked, "Yes."}, LastWords{Line: "Yes."}},
		"a dialog":                         {"Let me ask.\nWhich database?\n1. Redis", []string{"Let me ask."}, LastWords{Line: "Which database?", IsQuestion: true}},
		"only decoration":                  {"YOLO Ctrl+Y\n? for shortcuts", nil, LastWords{}},
		"an old question, and no answers":  {"Well?\na\nb\nc\nd", nil, LastWords{}},
	} {
		lines := strings.Split(c.screen, "\n")
		slices.Reverse(lines)
		if got := LastWordsOfScreen(lines, c.answers); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestTextOfAnswers(t *testing.T) {
	for _, events := range [][]string{
		{`{"delta":{"thinking":"hm"}}`, `{"delta":{"text":"Go "}}`, `{"delta":{"text":"on?"}}`, `{"delta":{"partial_json":"{"}}`},
		{`{"delta":"Go on?"}`, `{"type":"response.output_item.done","item":{"type":"message","content":[{"text":"Go on?"}]}}`},
		{`{"choices":[{"delta":{"content":"Go on?"}}]}`, `[DONE]`},
		{`{"candidates":[{"content":{"parts":[{"text":"hm","thought":true},{"text":"Go on?"}]}}]}`},
	} {
		var got string
		answer := NewReader(Options{Answered: func(text string) { got = text }}).Answer()
		fmt.Fprintf(answer, "data: %s\n\n", strings.Join(events, "\n\ndata: "))
		if err := answer.Close(); err != nil || got != "Go on?" {
			t.Errorf("%s gives %q, %v", events, got, err)
		}
	}
}
