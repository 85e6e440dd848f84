package transcript

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// claudeDecoder reads `claude -p --output-format stream-json --verbose`.
type claudeDecoder struct {
	// reported is the sum of the results so far, and estimated that of the model's answers.
	reported, estimated Usage
	// counted holds the ids of the latest answers. An answer comes as one event
	// for each of its blocks, all with its usage, and subagents' come in between.
	counted [32]string
	answers int
}

func (d *claudeDecoder) decode(line []byte) ([]event, bool) {
	var e struct {
		Type, Subtype string
		SessionID     string `json:"session_id"`
		Model         string
		Message       json.RawMessage
		ParentToolUse string `json:"parent_tool_use_id"`
	}
	if json.Unmarshal(line, &e) != nil {
		return nil, false
	}
	switch e.Type {
	case "system":
		switch e.Subtype {
		case "init":
			return one(event{kind: started, conversation: e.SessionID, model: e.Model})
		case "api_retry":
			return claudeRetry(line)
		case "task_notification":
			return claudeTaskEnd(line)
		case "task_started", "task_progress", "task_updated", "background_tasks_changed":
			return nil, true // the tool calls show the same
		case "status", "thinking_tokens", "session_state_changed", "compact_boundary", "hook_started", "hook_progress":
			return nil, true
		}
	case "assistant":
		return d.answer(e.Message, e.ParentToolUse != "")
	case "user":
		return claudeToolResults(e.Message)
	case "result":
		return d.result(line)
	case "stream_event", "tool_progress":
		return nil, true // a later event has the whole
	}
	return nil, false
}

func claudeRetry(line []byte) ([]event, bool) {
	var retry struct {
		Error   string
		Attempt int
	}
	if json.Unmarshal(line, &retry) != nil {
		return nil, false
	}
	return one(event{kind: problem, text: fmt.Sprintf("the model failed (%s); retry %d", retry.Error, retry.Attempt)})
}

// claudeTaskEnd is the result of a subagent, or of a command in the background.
func claudeTaskEnd(line []byte) ([]event, bool) {
	var end struct{ Status, Summary string }
	if json.Unmarshal(line, &end) != nil {
		return nil, false
	}
	return one(event{kind: toolResult, text: end.Summary, failed: end.Status == "failed"})
}

// anthropicUsage counts cached tokens apart from the rest of the input.
type anthropicUsage struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

func (u anthropicUsage) common() Usage {
	return Usage{Input: u.Input + u.CacheRead + u.CacheWrite, Output: u.Output}
}

func (d *claudeDecoder) answer(data json.RawMessage, fromSubagent bool) (events []event, known bool) {
	var answer struct {
		ID, Model string
		Usage     anthropicUsage
		Content   []struct {
			Type, Text, Name string
			Input            json.RawMessage
		}
	}
	if json.Unmarshal(data, &answer) != nil {
		return nil, false
	}
	known = true
	for _, block := range answer.Content {
		switch block.Type {
		case "text":
			if answer.Model == "<synthetic>" { // the program's own words, such as for an HTTP error
				events = append(events, event{kind: problem, text: block.Text})
				continue
			}
			events = append(events, event{kind: message, text: block.Text, fromSubagent: fromSubagent})
		case "tool_use":
			events = append(events, call(block.Name, block.Input))
		case "thinking", "redacted_thinking":
		default:
			known = false
		}
	}
	// The usage is that at the start of the answer: all of its input, and little of its output.
	if d.isNew(answer.ID) {
		d.estimated = d.estimated.plus(answer.Usage.common())
		events = append(events, event{kind: usageSoFar, usage: d.estimated})
	}
	return events, known
}

func (d *claudeDecoder) isNew(id string) bool {
	id = shorten(id, maxName)
	if id != "" && slices.Contains(d.counted[:], id) {
		return false
	}
	d.counted[d.answers%len(d.counted)] = id
	d.answers++
	return true
}

func claudeToolResults(data json.RawMessage) (events []event, known bool) {
	var turn struct {
		Content []struct {
			Type    string
			Content content
			IsError bool `json:"is_error"`
		}
	}
	if json.Unmarshal(data, &turn) != nil {
		return nil, false
	}
	known = true
	for _, block := range turn.Content {
		switch block.Type {
		case "tool_result":
			events = append(events, event{kind: toolResult, text: string(block.Content), failed: block.IsError})
		case "text": // a subagent's prompt, or the text of a skill
		default:
			known = false
		}
	}
	return events, known
}

// claudeResult ends a turn. In a resumed conversation, TotalCost includes the earlier runs.
type claudeResult struct {
	Result, Subtype string
	IsError         bool `json:"is_error"`
	Errors          []string
	// ByModel covers this turn with its subagents. Older versions have only Usage and TotalCost.
	ByModel map[string]struct {
		InputTokens, CacheReadInputTokens, CacheCreationInputTokens, OutputTokens int64
		CostUSD                                                                   float64
	} `json:"model_usage_since_last_result"`
	Usage     anthropicUsage
	TotalCost float64 `json:"total_cost_usd"`
}

func (d *claudeDecoder) result(line []byte) (events []event, known bool) {
	var r claudeResult
	if json.Unmarshal(line, &r) != nil {
		return nil, false
	}
	switch {
	case r.IsError:
		events = append(events, event{kind: problem, text: cmp.Or(r.Result, strings.Join(r.Errors, "; "), r.Subtype)})
	case r.Result != "":
		events = append(events, event{kind: lastMessage, text: r.Result})
	}
	for _, model := range r.ByModel {
		input := model.InputTokens + model.CacheReadInputTokens + model.CacheCreationInputTokens
		d.reported = d.reported.plus(Usage{Input: input, Output: model.OutputTokens, Cost: model.CostUSD})
	}
	if r.ByModel == nil {
		d.reported = d.reported.plus(r.Usage.common())
		d.reported.Cost = r.TotalCost
	}
	d.estimated = d.reported
	return append(events, event{kind: usage, usage: d.reported}), true
}
