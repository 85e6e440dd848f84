package transcript

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
)

// kind says what an event reports.
type kind int

const (
	started     kind = iota // the agent has opened a conversation
	message                 // it says something to the user
	messagePart             // it goes on with a message, or begins one
	lastMessage             // it ends with this message, which it may have said already
	toolCall                // text is the tool's main argument
	toolResult              // text is the tool's output
	usage                   // the run's usage so far
	usageSoFar              // the same, known to be too low and not worth showing
	problem                 // an error or a warning of the agent's program
	unknown                 // text is the event as it came
	plain                   // text is a line that is no event
)

// An event is what the agents' formats have in common.
type event struct {
	kind kind
	text string

	conversation, model string // for started
	tool                string // for toolCall
	failed              bool   // for toolResult
	usage               Usage
	// fromSubagent marks a message that is not addressed to the user.
	fromSubagent bool
}

// A decoder reads the output of one run of one agent.
type decoder interface {
	// decode returns the events in a line of JSON, of which there may be none
	// to tell of. Known is false unless it has understood all of the line.
	decode(line []byte) (events []event, known bool)
}

// one is the result of a decoder for a line with a single event.
func one(e event) ([]event, bool) { return []event{e}, true }

// call describes a tool call by the argument that says most about it, or else by all of them.
func call(tool string, arguments json.RawMessage) event {
	var main struct {
		Command, Pattern, Query, URL, Path string
		SnakePath                          string `json:"file_path"`
		CamelPath                          string `json:"filePath"`
	}
	_ = json.Unmarshal(arguments, &main) // an argument of another type stays empty
	text := cmp.Or(main.Command, main.SnakePath, main.CamelPath, main.Pattern, main.Query, main.URL, main.Path)
	if text == "" {
		var compact bytes.Buffer
		_ = json.Compact(&compact, arguments) // this fails only if there are none
		text = compact.String()
	}
	return event{kind: toolCall, tool: tool, text: text}
}

// content is a tool's output, which comes as a string or as a list of blocks.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*string)(c))
	}
	var blocks []struct{ Type, Text string }
	if err := json.Unmarshal(data, &blocks); err != nil {
		return err
	}
	var lines []string
	for _, block := range blocks {
		lines = append(lines, cmp.Or(block.Text, "["+block.Type+"]"))
	}
	*c = content(strings.Join(lines, "\n"))
	return nil
}
