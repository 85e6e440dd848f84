package transcript

import (
	"cmp"
	"encoding/json"
)

// opencodeDecoder reads `opencode run --format json`, which reports a tool call once it has ended.
type opencodeDecoder struct {
	hasStarted bool
	used       Usage
}

type opencodeEvent struct {
	Type, SessionID string
	Part            struct {
		Text, Tool string
		State      struct {
			Status, Output, Error string
			Input                 json.RawMessage
			Metadata              struct{ Exit int }
		}
		// Each count leaves out the others.
		Tokens struct {
			Input, Output, Reasoning int64
			Cache                    struct{ Read, Write int64 }
		}
		Cost float64
	}
	Error struct {
		Name string
		Data struct{ Message string }
	}
}

func (d *opencodeDecoder) decode(line []byte) (events []event, known bool) {
	var e opencodeEvent
	if json.Unmarshal(line, &e) != nil {
		return nil, false
	}
	if !d.hasStarted && e.SessionID != "" {
		d.hasStarted = true
		events = append(events, event{kind: started, conversation: e.SessionID})
	}
	switch e.Type {
	case "text":
		events = append(events, event{kind: message, text: e.Part.Text})
	case "tool_use":
		state := e.Part.State
		failed := state.Status == "error" || state.Metadata.Exit != 0
		result := event{kind: toolResult, text: cmp.Or(state.Output, state.Error), failed: failed}
		events = append(events, call(e.Part.Tool, state.Input), result)
	case "step_finish":
		tokens := e.Part.Tokens
		d.used = d.used.plus(Usage{
			Input:  tokens.Input + tokens.Cache.Read + tokens.Cache.Write,
			Output: tokens.Output + tokens.Reasoning,
			Cost:   e.Part.Cost,
		})
		events = append(events, event{kind: usage, usage: d.used})
	case "error":
		events = append(events, event{kind: problem, text: cmp.Or(e.Error.Data.Message, e.Error.Name, e.Type)})
	case "step_start", "reasoning":
	default:
		return events, false
	}
	return events, true
}
