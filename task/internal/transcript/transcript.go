// Package transcript reads what a headless agent reports while it works.
//
// Each preset writes events as lines of JSON, in a format of its own. One
// decoder for each turns them into common events. A [Reader] shows those as text
// and keeps a [Summary] of them.
//
// The events come from confined code, so none is trusted and none is an error:
// what no decoder knows is shown as it came. The text holds no control characters
// but tabs and newlines. Memory does not grow with the length of a run.
package transcript

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

// Limits of what a summary keeps, in bytes.
const (
	maxMessage = 64 << 10
	maxName    = 200
)

// Summary is what the agents of a task have reported, over all its runs. The JSON names are stored state.
type Summary struct {
	// Conversation is the id of the latest one. It is safe as a word of a command line.
	Conversation string `json:"conversation,omitempty"`
	Model        string `json:"model,omitempty"`
	LastMessage  string `json:"last_message,omitempty"`
	Usage        Usage  `json:"usage,omitzero"`
	// ConversationUsage is the part of Usage that went into Conversation.
	ConversationUsage Usage `json:"conversation_usage,omitzero"`
	// PricedTokens is how many of Usage's tokens its cost is for.
	PricedTokens int64 `json:"priced_tokens,omitempty"`
}

// CostIsPartial reports whether there is a cost, which leaves out some of the tokens.
func (s Summary) CostIsPartial() bool { return s.Usage.Cost > 0 && s.PricedTokens < s.Usage.Tokens() }

// ForAnotherAgent returns the summary without what held only for the agent so far.
func (s Summary) ForAnotherAgent() Summary {
	return Summary{LastMessage: s.LastMessage, Usage: s.Usage, PricedTokens: s.PricedTokens}
}

// IsKnown reports whether there is a decoder for the agent of that name.
func IsKnown(agent string) bool { return newDecoder(agent, Summary{}) != nil }

func newDecoder(agent string, earlier Summary) decoder {
	switch agent {
	case "claude":
		return &claudeDecoder{}
	case "codex":
		return &codexDecoder{earlier: earlier}
	case "gemini":
		return geminiDecoder{}
	case "opencode":
		return &opencodeDecoder{}
	}
	return nil
}

// Options describe one run of an agent.
type Options struct {
	// Agent is its name. Unless [IsKnown] holds for that, only [Reader.Answer] may be used.
	Agent string
	// Earlier is the task's summary before the run.
	Earlier Summary
	// Text gets each event as it arrives. Errors in writing it are dropped.
	Text io.Writer
	// Changed is told each new summary, one at a time. The agent waits until it returns.
	Changed func(Summary)
	// Answered, if set, is told the text of each answer of the model, perhaps of several at once.
	Answered func(text string)
}

// Reader takes the output of one run. Its two streams may be written at once.
type Reader struct {
	options        Options
	decoder        decoder
	stdout, stderr lineWriter

	mu sync.Mutex
	// base is the summary without this run's usage.
	base Summary
	// reported is this run's usage by the agent's word, and metered by the model's answers.
	reported, metered Usage
	// priced is how many tokens the reported cost is for.
	priced   int64
	finished bool
	// hasSpoken is set by this run's first message.
	hasSpoken bool
	// parts holds the message that is arriving in parts, if one is.
	parts strings.Builder
	// lineIsOpen is set while the text ends in the middle of a line.
	lineIsOpen bool
}

// NewReader begins a run.
func NewReader(o Options) *Reader {
	r := &Reader{options: o, decoder: newDecoder(o.Agent, o.Earlier), base: o.Earlier}
	r.stdout.take = r.takeEventLine
	r.stderr.take = r.takePlainLine
	return r
}

// Stdout takes the agent's events.
func (r *Reader) Stdout() io.Writer { return &r.stdout }

// Stderr takes its diagnostics, which are shown line by line between the events.
func (r *Reader) Stderr() io.Writer { return &r.stderr }

// Finish is for when both streams have ended. It returns the task's new summary.
func (r *Reader) Finish() Summary {
	r.stdout.flush()
	r.stderr.flush()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeLine()
	r.finished = true
	return r.summary()
}

// HasSpoken reports whether the summary's last message is from this run.
func (r *Reader) HasSpoken() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hasSpoken
}

// used is this run's usage. Either count may be too low: some answers do not pass through taskr,
// opencode does not report its subagents, and Codex forgets the last answer before an interruption.
func (r *Reader) used() Usage { return r.reported.atLeast(r.metered) }

func (r *Reader) summary() Summary {
	used := r.used()
	s := r.base
	s.PricedTokens += r.priced
	s.Usage = s.Usage.plus(used)
	s.ConversationUsage = s.ConversationUsage.plus(used)
	return s
}

func (r *Reader) takePlainLine(line []byte) { r.take(event{kind: plain, text: string(line)}) }

func (r *Reader) takeEventLine(line []byte) {
	if !bytes.HasPrefix(line, []byte("{")) {
		r.takePlainLine(line)
		return
	}
	events, known := r.decoder.decode(line)
	if !known {
		start := line[:min(len(line), maxShownWidth+1)]
		events = append(events, event{kind: unknown, text: string(start)})
	}
	for _, e := range events {
		r.take(e)
	}
}

func (r *Reader) take(e event) {
	r.change(func() {
		if r.note(e) {
			r.show(e)
		}
	})
}

// change calls apply under the lock, and tells of a new summary.
func (r *Reader) change(apply func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished {
		return // an answer may outlast the agent
	}
	before := r.summary()
	apply()
	if after := r.summary(); after != before {
		r.options.Changed(after)
	}
}

// note brings the summary up to date, and reports whether the event is news.
func (r *Reader) note(e event) (isNews bool) {
	if e.kind != messagePart && e.kind != plain {
		r.parts.Reset()
	}
	switch e.kind {
	case started:
		r.noteStart(e)
	case message:
		if !e.fromSubagent {
			r.noteMessage(e.text)
		}
	case messagePart:
		if r.parts.Len() <= maxMessage {
			r.parts.WriteString(e.text)
			r.noteMessage(r.parts.String())
		}
	case lastMessage:
		said := r.base.LastMessage
		r.noteMessage(e.text)
		return r.base.LastMessage != said
	case usage:
		if e.usage == (Usage{}) {
			return false
		}
		r.reported = e.usage.bounded()
		if r.reported.Cost > 0 {
			r.priced = r.reported.Tokens()
		}
	case usageSoFar:
		r.reported = r.reported.atLeast(e.usage)
	case toolCall, toolResult, problem, unknown, plain:
	}
	return true
}

func (r *Reader) noteStart(e event) {
	if isID(e.conversation) && e.conversation != r.base.Conversation {
		r.base.Conversation = e.conversation
		r.base.ConversationUsage = Usage{}
	}
	if e.model != "" {
		r.base.Model = shorten(e.model, maxName)
	}
}

func (r *Reader) noteMessage(text string) {
	if text = strings.TrimSpace(text); text != "" {
		r.base.LastMessage = shorten(text, maxMessage)
		r.hasSpoken = true
	}
}

// isID reports whether a word can be neither an option nor a path.
func isID(word string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return word != "" && len(word) <= maxName && word[0] != '-' && strings.Trim(word, allowed) == ""
}

func (r *Reader) show(e event) {
	if e.kind == usage {
		e.usage = r.used()
	}
	text := render(e)
	if text == "" {
		return
	}
	if e.kind != messagePart {
		r.closeLine()
	}
	r.write(text)
}

func (r *Reader) closeLine() {
	if r.lineIsOpen {
		r.write("\n")
	}
}

func (r *Reader) write(text string) {
	_, _ = io.WriteString(r.options.Text, text) // see Options
	r.lineIsOpen = !strings.HasSuffix(text, "\n")
}
