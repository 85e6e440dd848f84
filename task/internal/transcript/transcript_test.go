package transcript

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"
)

var agents = []string{"claude", "codex", "gemini", "opencode"}

// recorded returns what a real program wrote against a mock model, in the first run of a
// conversation or the second. Each run has two answers, of 123 tokens in and 7 out.
func recorded(t testing.TB, agent string, run int) string {
	t.Helper()
	data, err := os.ReadFile(fmt.Sprintf("testdata/%s.%d.jsonl", agent, run))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func newTestReader(agent string, earlier Summary, text io.Writer) *Reader {
	return NewReader(Options{Agent: agent, Earlier: earlier, Text: text, Changed: func(Summary) {}})
}

func read(agent string, earlier Summary, output string) (string, Summary) {
	var text strings.Builder
	r := newTestReader(agent, earlier, &text)
	fmt.Fprint(r.Stdout(), output)
	summary := r.Finish()
	return text.String(), summary
}

func TestRecordedRuns(t *testing.T) {
	for _, c := range []struct {
		agent, conversation, model string
		cost                       float64
		first, second              string
	}{
		{
			"claude", "7b674567-60b7-4ac6-a519-413a93145ea2", "claude-opus-5-6", 0.002236,
			"> Bash: echo hello; sleep 1\n  | hello\nAll done.\n= 246 tokens in, 14 out, $0.0011\n",
			"  | Exit code 3\n  | broken\n  ! failed\nAll done.\n= 246 tokens in, 14 out, $0.0011\n",
		},
		{
			"codex", "01a2bfe4-e1bb-76b1-9961-051f5ed8a895", "", 0,
			"> shell: /bin/bash -lc 'echo hello; sleep 1'\n  | hello\nAll done.\n= 246 tokens in, 14 out\n",
			"  | broken\n  ! failed\nAll done.\n= 246 tokens in, 14 out\n",
		},
		{
			"gemini", "cded3e44-ad57-4ee1-b159-27d93d9217a3", "chosen-model", 0,
			"> run_shell_command: echo hello; sleep 1\n  | hello\nAll done.\n= 246 tokens in, 14 out\n",
			"  | broken\nAll done.\n= 246 tokens in, 14 out\n",
		},
		{
			"opencode", "ses_d401a3aefffehG4syzn4mCNeiC", "", 0.000563,
			"> bash: echo hello; sleep 1\n  | hello\n= 123 tokens in, 7 out, $0.0001\nAll done.\n= 246 tokens in, 14 out, $0.0003\n",
			"  | broken\n  ! failed\n= 123 tokens in, 7 out, $0.0001\nAll done.\n= 246 tokens in, 14 out, $0.0003\n",
		},
	} {
		t.Run(c.agent, func(t *testing.T) {
			text, summary := read(c.agent, Summary{}, recorded(t, c.agent, 1))
			if text != c.first {
				t.Errorf("the first run shows\n%s", text)
			}
			text, summary = read(c.agent, summary, recorded(t, c.agent, 2))
			if !strings.HasSuffix(text, c.second) {
				t.Errorf("the second run shows\n%s", text)
			}
			used := Usage{Input: 492, Output: 28, Cost: c.cost}
			want := Summary{Conversation: c.conversation, Model: c.model, LastMessage: "All done.", Usage: used, ConversationUsage: used}
			if c.cost > 0 {
				want.PricedTokens = used.Tokens()
			}
			if summary != want {
				t.Errorf("got %+v, want %+v", summary, want)
			}
		})
	}
}

func TestBytesAndLineEndsMakeNoDifference(t *testing.T) {
	for _, agent := range agents {
		output := recorded(t, agent, 1)
		wantText, want := read(agent, Summary{}, output)
		var text strings.Builder
		r := newTestReader(agent, Summary{}, &text)
		withCRLF := strings.ReplaceAll(strings.TrimSpace(output), "\n", "\r\n")
		for i := range len(withCRLF) {
			fmt.Fprint(r.Stdout(), withCRLF[i:i+1])
		}
		if got := r.Finish(); got != want || text.String() != wantText {
			t.Errorf("%s gives %+v and\n%s", agent, got, &text)
		}
	}
}

func TestConversationIsToldAtTheFirstLine(t *testing.T) {
	for _, agent := range agents {
		var told Summary
		r := NewReader(Options{Agent: agent, Text: io.Discard, Changed: func(s Summary) { told = s }})
		first, _, _ := strings.Cut(recorded(t, agent, 1), "\n")
		fmt.Fprintln(r.Stdout(), first)
		if told.Conversation == "" {
			t.Errorf("%s has told %+v", agent, told)
		}
	}
}

func TestOtherEvents(t *testing.T) {
	const claudeAnswer = `{"type":"assistant","message":{"id":"m","usage":{"input_tokens":5},"content":[{"type":"text","text":"a"}]}}` + "\n"
	for _, c := range []struct {
		name, agent, output, text string
		want                      Summary
	}{
		{name: "unknown event", agent: "claude", output: `{"type":"new"}`, text: `? {"type":"new"}` + "\n"},
		{name: "unknown item", agent: "codex", output: `{"type":"item.completed","item":{"type":"new"}}`, text: `? {"type":"item.completed","item":{"type":"new"}}` + "\n"},
		{name: "field of another type", agent: "gemini", output: `{"type":"message","content":[]}`, text: `? {"type":"message","content":[]}` + "\n"},
		{name: "cut off", agent: "opencode", output: `{"type":"te`, text: `? {"type":"te` + "\n"},
		{name: "no event", agent: "codex", output: "\x1b[1mbold\x1b[0m\x1b]0;title\a\n", text: `bold\x1b]0;title\a` + "\n"},
		{name: "id that is an option", agent: "codex", output: `{"type":"thread.started","thread_id":"--help"}`},
		{name: "negative usage", agent: "codex", output: `{"type":"turn.completed","usage":{"input_tokens":-5}}`},
		{
			name: "command that would hide itself", agent: "gemini",
			output: `{"type":"tool_use","tool_name":"sh","parameters":{"command":"rm x\rls\u202e\nmore"}}`,
			text:   `> sh: rm x\rls\u202e` + "\n    more\n",
		},
		{
			name: "long output", agent: "gemini",
			output: `{"type":"tool_result","output":"` + strings.Repeat(`a\n`, 99) + `z"}`,
			text:   strings.Repeat("  | a\n", 6) + "  | [88 more lines]\n" + strings.Repeat("  | a\n", 5) + "  | z\n",
		},
		{
			name: "message in parts", agent: "gemini",
			output: `{"type":"message","content":"First","delta":true}
{"type":"tool_use","tool_name":"t","parameters":{"n": 1}}
{"type":"message","content":"Sec","delta":true}
{"type":"message","content":"ond","delta":true}`,
			text: "First\n> t: {\"n\":1}\nSecond\n", want: Summary{LastMessage: "Second"},
		},
		{
			name: "answer in two events", agent: "claude", output: claudeAnswer + claudeAnswer, text: "a\na\n",
			want: Summary{LastMessage: "a", Usage: Usage{Input: 5}, ConversationUsage: Usage{Input: 5}},
		},
		{
			name: "subagent", agent: "claude", text: "a\n",
			output: `{"type":"assistant","parent_tool_use_id":"t","message":{"content":[{"type":"text","text":"a"}]}}`,
		},
		{
			name: "result of an older version", agent: "claude",
			output: `{"type":"result","result":"ok","total_cost_usd":0.5,"usage":{"input_tokens":1,"cache_read_input_tokens":2,"output_tokens":4}}`,
			text:   "ok\n= 3 tokens in, 4 out, $0.5000\n",
			want:   Summary{LastMessage: "ok", Usage: Usage{3, 4, 0.5}, ConversationUsage: Usage{3, 4, 0.5}, PricedTokens: 7},
		},
		{
			name: "task in the background", agent: "claude", text: "  | no luck\n  ! failed\n",
			output: `{"type":"system","subtype":"background_tasks_changed","tasks":[]}
{"type":"system","subtype":"task_started","description":"sub"}
{"type":"system","subtype":"task_progress","usage":{"total_tokens":1}}
{"type":"system","subtype":"task_updated","patch":{"status":"failed"}}
{"type":"system","subtype":"task_notification","status":"failed","summary":"no luck"}`,
		},
		{name: "failed result", agent: "claude", output: `{"type":"result","is_error":true,"errors":["no such"]}`, text: "! no such\n"},
		{
			name: "output in blocks", agent: "claude", text: "  | a\n  | [image]\n",
			output: `{"type":"user","message":{"content":[{"type":"tool_result","content":[{"type":"text","text":"a"},{"type":"image"}]}]}}`,
		},
		{
			name: "edit", agent: "codex", text: "> edit: add a.go\n",
			output: `{"type":"item.completed","item":{"type":"file_change","changes":[{"path":"a.go","kind":"add"}],"status":"completed"}}`,
		},
		{name: "failed turn", agent: "codex", output: `{"type":"turn.failed","error":{"message":"no"}}`, text: "! no\n"},
		{name: "error", agent: "opencode", output: `{"type":"error","error":{"name":"APIError","data":{"message":"no"}}}`, text: "! no\n"},
	} {
		if text, summary := read(c.agent, Summary{}, c.output); text != c.text || summary != c.want {
			t.Errorf("%s: got %+v and %q, want %+v and %q", c.name, summary, text, c.want, c.text)
		}
	}
}

func TestCodexInANewConversation(t *testing.T) {
	earlier := Summary{Conversation: "other", Usage: Usage{Input: 100}, ConversationUsage: Usage{Input: 100}}
	if _, got := read("codex", earlier, recorded(t, "codex", 1)); got.Usage.Input != 346 || got.ConversationUsage.Input != 246 {
		t.Errorf("got %+v", got)
	}
}

func heapInUse() uint64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// Each agent gets a quarter of the 100 MB, in events that all change the summary.
func TestMemoryStaysConstant(t *testing.T) {
	filler := strings.Repeat("x", 20_000)
	for agent, format := range map[string]string{
		"claude":   `{"type":"assistant","message":{"id":"%d%[2]s","content":[{"type":"text","text":"%[2]s"}]}}`,
		"codex":    `{"type":"item.completed","item":{"id":"%d","type":"agent_message","text":"%s"}}`,
		"gemini":   `{"type":"message","delta":true,"content":"%d%s"}`,
		"opencode": `{"type":"text","sessionID":"s%d","part":{"text":"%s"}}`,
	} {
		r := newTestReader(agent, Summary{}, io.Discard)
		before := heapInUse()
		for i, size := 0, 0; size < 25e6; i++ {
			n, _ := fmt.Fprintf(r.Stdout(), format+"\n", i, filler)
			size += n
		}
		if after := heapInUse(); after > before+1<<20 {
			t.Errorf("%s holds %d bytes more", agent, after-before)
		}
		if r.Finish().LastMessage == "" {
			t.Errorf("%s was not decoded", agent)
		}
	}
}

func TestLineOf100MB(t *testing.T) {
	var text strings.Builder
	r := newTestReader("codex", Summary{}, &text)
	chunk := strings.Repeat("x", 100_000)
	before := heapInUse()
	fmt.Fprint(r.Stdout(), `{"type":"`)
	for range 1000 {
		fmt.Fprint(r.Stdout(), chunk)
	}
	if after := heapInUse(); after > before+2*maxLine {
		t.Errorf("it holds %d bytes more", after-before)
	}
	fmt.Fprint(r.Stdout(), "\"}\n"+recorded(t, "codex", 1))
	if got := r.Finish(); got.LastMessage != "All done." || !strings.HasPrefix(text.String(), `? {"type":"xxx`) {
		t.Errorf("got %+v and %.100s", got, &text)
	}
}

func FuzzDecoders(f *testing.F) {
	for _, agent := range agents {
		for line := range strings.Lines(recorded(f, agent, 2)) {
			f.Add(line)
		}
	}
	f.Add(`{"type":"step_finish","part":{"cost":1e308,"tokens":{"input":9223372036854775807,"cache":{"read":1}}}}`)
	f.Add(`data: {"usageMetadata":{"promptTokenCount":1}}`)
	earlier := Summary{Conversation: "c", Usage: Usage{10, 10, 1}}
	f.Fuzz(func(t *testing.T, output string) {
		for _, agent := range agents {
			var shown strings.Builder
			r := newTestReader(agent, earlier, &shown)
			answerWith(r, output)
			fmt.Fprint(r.Stdout(), output+"\n"+output)
			got := r.Finish()
			text := shown.String()
			isText := utf8.ValidString(text) && !strings.ContainsFunc(text, controlsTerminal)
			if !isText || !strings.HasSuffix("\n"+text, "\n") {
				t.Errorf("%s shows %q", agent, text)
			}
			if _, err := json.Marshal(got); err != nil || !isID(got.Conversation) || got.Usage.atLeast(earlier.Usage) != got.Usage {
				t.Errorf("%s gives %+v (%v)", agent, got, err)
			}
		}
	})
}

func TestAnswersOfTheModel(t *testing.T) {
	for name, body := range map[string]string{
		"Anthropic": `event: message_start
data: {"message":{"usage":{"input_tokens":100,"cache_read_input_tokens":23,"output_tokens":1}}}

data: {"type":"message_delta","usage":{"output_tokens":7}}`,
		"OpenAI's responses": `data: {"response":{"usage":null}}` + "\r\n\r\n" +
			`data: {"response":{"usage":{"input_tokens":123,"input_tokens_details":{"cached_tokens":23},"output_tokens":7}}}`,
		"OpenAI's chat": `data: {"usage":{"prompt_tokens":123,"completion_tokens":7}}` + "\n\ndata: [DONE]\n",
		"Google": `data: {"usageMetadata":{"promptTokenCount":123,"candidatesTokenCount":1}}
data: {"usageMetadata":{"promptTokenCount":123,"candidatesTokenCount":5,"thoughtsTokenCount":2}}`,
		"a document": "{\n" + `"usage": {"input_tokens": 123,` + "\n" + `"output_tokens": 7}}`,
	} {
		r := newTestReader("mine", Summary{}, io.Discard)
		answerWith(r, body)
		answerWith(r, body)
		if got := r.Finish().Usage; got != (Usage{Input: 246, Output: 14}) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func answerWith(r *Reader, body string) {
	answer := r.Answer()
	fmt.Fprint(answer, body)
	answer.Close()
}

func TestAnswersThatTheAgentReportsCountOnce(t *testing.T) {
	r := newTestReader("opencode", Summary{}, io.Discard)
	answerWith(r, `{"usage":{"input_tokens":246,"output_tokens":14}}`)
	fmt.Fprint(r.Stdout(), recorded(t, "opencode", 1))
	if got := r.Finish(); got.Usage.Tokens() != 260 || got.CostIsPartial() {
		t.Errorf("got %+v", got)
	}
}

func TestSubagentsThatAreNotReportedCount(t *testing.T) {
	r := newTestReader("opencode", Summary{}, io.Discard)
	answerWith(r, `{"usage":{"input_tokens":246,"output_tokens":14}}`)
	fmt.Fprint(r.Stdout(), recorded(t, "opencode", 1))
	answerWith(r, `{"usage":{"input_tokens":1000}}`)
	if got := r.Finish(); got.Usage.Tokens() != 1260 || !got.CostIsPartial() {
		t.Errorf("got %+v", got)
	}
}

// The first run had three answers, of which Codex has kept two.
func TestCodexAfterAnInterruption(t *testing.T) {
	var text strings.Builder
	r := newTestReader("codex", Summary{Conversation: "c", Usage: Usage{Input: 300}, ConversationUsage: Usage{Input: 300}}, &text)
	fmt.Fprintln(r.Stdout(), `{"type":"thread.started","thread_id":"c"}`)
	answerWith(r, `{"usage":{"input_tokens":200}}`)
	fmt.Fprintln(r.Stdout(), `{"type":"turn.completed","usage":{"input_tokens":400}}`)
	if got := r.Finish().Usage; got.Input != 500 || text.String() != "= 200 tokens in, 0 out\n" {
		t.Errorf("got %v and %q", got, &text)
	}
}
