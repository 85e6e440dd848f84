package transcript

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
)

// Answer returns a writer for the body of one answer of the model, which must then be closed.
// Several may be open at once.
//
// Codex and Gemini CLI report their usage only when they end, and an interactive agent never
// does. The usage that the answers state counts wherever it is more than the agent has reported.
func (r *Reader) Answer() io.WriteCloser {
	a := &answer{reader: r}
	a.lines.take = a.takeLine
	return a
}

// An answer is a stream of server-sent events, or a single JSON document.
type answer struct {
	reader *Reader
	lines  lineWriter
	// document collects the lines from the first that opens a JSON object.
	document []byte
	used     Usage
	// text is collected only for [Options.Answered].
	text strings.Builder
}

func (a *answer) Write(p []byte) (int, error) { return a.lines.Write(p) }

func (a *answer) Close() error {
	a.lines.flush()
	a.take(a.document)
	if answered := a.reader.options.Answered; answered != nil {
		answered(a.text.String())
	}
	return nil
}

func (a *answer) takeLine(line []byte) {
	if data, isEvent := bytes.CutPrefix(line, []byte("data:")); isEvent {
		a.take(data)
		return
	}
	inDocument := len(a.document) > 0 || bytes.HasPrefix(line, []byte("{"))
	if inDocument && len(a.document)+len(line) <= maxLine {
		a.document = append(a.document, line...)
	}
}

func (a *answer) take(data []byte) {
	a.count(data)
	if a.reader.options.Answered != nil && a.text.Len() < maxLine {
		a.text.WriteString(textIn(data))
	}
}

// textIn returns what one event of a streamed answer adds to its text, without thoughts and tool calls.
func textIn(data []byte) string {
	type part struct {
		Text    string
		Thought bool
	}
	var piece struct {
		Type  string
		Delta part     // Anthropic's
		Item  struct { // that of OpenAI's Responses
			Type    string
			Content []part
		}
		Choices    []struct{ Delta struct{ Content string } } // that of its Chat Completions
		Candidates []struct{ Content struct{ Parts []part } } // Google's
	}
	_ = json.Unmarshal(data, &piece) // what cannot be read stays empty

	parts := []part{piece.Delta}
	if piece.Type == "response.output_item.done" && piece.Item.Type == "message" {
		parts = piece.Item.Content
	}
	for _, choice := range piece.Choices {
		parts = append(parts, part{Text: choice.Delta.Content})
	}
	for _, candidate := range piece.Candidates {
		parts = append(parts, candidate.Content.Parts...)
	}
	var text strings.Builder
	for _, p := range parts {
		if !p.Thought {
			text.WriteString(p.Text)
		}
	}
	return text.String()
}

// statedUsage has the names of Anthropic's and OpenAI's APIs.
type statedUsage struct {
	anthropicUsage
	Prompt     int64 `json:"prompt_tokens"`
	Completion int64 `json:"completion_tokens"`
}

// count takes the usage in one piece of JSON, which covers the answer so far.
func (a *answer) count(data []byte) {
	if !bytes.Contains(data, []byte(`"usage`)) {
		return
	}
	var piece struct {
		Usage             statedUsage
		Message, Response struct{ Usage statedUsage }
		UsageMetadata     struct{ PromptTokenCount, CandidatesTokenCount, ThoughtsTokenCount int64 } // Google's
	}
	_ = json.Unmarshal(data, &piece) // what cannot be read stays zero

	google := piece.UsageMetadata
	used := a.used.atLeast(Usage{Input: google.PromptTokenCount, Output: google.CandidatesTokenCount + google.ThoughtsTokenCount})
	for _, stated := range []statedUsage{piece.Usage, piece.Message.Usage, piece.Response.Usage} {
		used = used.atLeast(stated.common()).atLeast(Usage{Input: stated.Prompt, Output: stated.Completion})
	}
	a.reader.change(func() { a.reader.metered = a.reader.metered.plus(used.minus(a.used)) })
	a.used = used
}
