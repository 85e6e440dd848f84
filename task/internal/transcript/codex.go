package transcript

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// codexDecoder reads `codex exec --json`, which reports the usage of a whole conversation.
type codexDecoder struct {
	earlier Summary
	// counted is what earlier runs have used in this run's conversation.
	counted Usage
}

type codexItem struct {
	Type, Status  string
	Text, Message string
	Command       string
	Output        string `json:"aggregated_output"`
	Changes       []struct{ Kind, Path string }
	Query         string
	Server, Tool  string
	Arguments     json.RawMessage
	Result        struct{ Content content }
	Error         struct{ Message string }
	Items         []struct{ Text string }
}

func (d *codexDecoder) decode(line []byte) ([]event, bool) {
	var e struct {
		Type     string
		ThreadID string `json:"thread_id"`
		Item     codexItem
		Usage    Usage
		Message  string
		Error    struct{ Message string }
	}
	if json.Unmarshal(line, &e) != nil {
		return nil, false
	}
	switch e.Type {
	case "thread.started":
		if e.ThreadID == d.earlier.Conversation {
			d.counted = d.earlier.ConversationUsage
		}
		return one(event{kind: started, conversation: e.ThreadID})
	case "item.started":
		return e.Item.begun()
	case "item.completed":
		return e.Item.completed()
	case "turn.completed":
		return one(event{kind: usage, usage: e.Usage.minus(d.counted)})
	case "error", "turn.failed":
		return one(event{kind: problem, text: cmp.Or(e.Message, e.Error.Message, e.Type)})
	case "turn.started", "item.updated":
		return nil, true
	}
	return nil, false
}

func (item codexItem) begun() ([]event, bool) {
	switch item.Type {
	case "command_execution":
		return one(event{kind: toolCall, tool: "shell", text: item.Command})
	case "mcp_tool_call":
		return one(call(item.Server+"."+item.Tool, item.Arguments))
	case "todo_list":
		var steps []string
		for _, step := range item.Items {
			steps = append(steps, step.Text)
		}
		return one(event{kind: toolCall, tool: "plan", text: strings.Join(steps, "\n")})
	case "agent_message", "reasoning", "file_change", "web_search":
		return nil, true // only the completed item says what it was about
	}
	return nil, false
}

func (item codexItem) completed() ([]event, bool) {
	failed := item.Status == "failed" || item.Status == "declined"
	switch item.Type {
	case "agent_message":
		return one(event{kind: message, text: item.Text})
	case "command_execution":
		return one(event{kind: toolResult, text: item.Output, failed: failed})
	case "mcp_tool_call":
		return one(event{kind: toolResult, text: cmp.Or(item.Error.Message, string(item.Result.Content)), failed: failed})
	case "file_change":
		var changes []string
		for _, change := range item.Changes {
			changes = append(changes, fmt.Sprint(change.Kind, " ", change.Path))
		}
		return []event{{kind: toolCall, tool: "edit", text: strings.Join(changes, "\n")}, {kind: toolResult, failed: failed}}, true
	case "web_search":
		return one(event{kind: toolCall, tool: "search", text: item.Query})
	case "error":
		return one(event{kind: problem, text: item.Message})
	case "reasoning", "todo_list":
		return nil, true
	}
	return nil, false
}
