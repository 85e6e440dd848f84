package transcript

import (
	"cmp"
	"encoding/json"
)

// geminiDecoder reads `gemini --output-format stream-json`.
type geminiDecoder struct{}

func (geminiDecoder) decode(line []byte) ([]event, bool) {
	var e struct {
		Type, Status  string
		SessionID     string `json:"session_id"`
		Model         string
		Role, Content string
		Delta         bool
		ToolName      string `json:"tool_name"`
		Parameters    json.RawMessage
		Output        string
		Message       string
		Error         struct{ Message string }
		Stats         struct {
			Total  int64 `json:"total_tokens"`
			Input  int64 `json:"input_tokens"`
			Output int64 `json:"output_tokens"`
		}
	}
	if json.Unmarshal(line, &e) != nil {
		return nil, false
	}
	switch e.Type {
	case "init":
		return one(event{kind: started, conversation: e.SessionID, model: e.Model})
	case "message":
		if e.Role == "user" {
			return nil, true // the prompt
		}
		if e.Delta {
			return one(event{kind: messagePart, text: e.Content})
		}
		return one(event{kind: message, text: e.Content})
	case "tool_use":
		return one(call(e.ToolName, e.Parameters))
	case "tool_result":
		return one(event{kind: toolResult, text: cmp.Or(e.Output, e.Error.Message), failed: e.Status == "error"})
	case "error":
		return one(event{kind: problem, text: e.Message})
	case "result":
		var events []event
		if e.Error.Message != "" {
			events = append(events, event{kind: problem, text: e.Error.Message})
		}
		// Only the total includes the model's thoughts.
		used := Usage{Input: e.Stats.Input, Output: max(e.Stats.Output, e.Stats.Total-e.Stats.Input)}
		return append(events, event{kind: usage, usage: used}), true
	}
	return nil, false
}
