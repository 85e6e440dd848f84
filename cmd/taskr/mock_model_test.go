package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// answerAsModel speaks the streaming APIs of Anthropic, OpenAI and Google. It
// has one rule: after a tool's result it answers with text, and otherwise
// with one shell call of command. A request that offers no tools gets text.
// Each answer has used one token of input and one of output.
func answerAsModel(w http.ResponseWriter, r *http.Request, body []byte, command, reply string) {
	a := answer{w: w, id: fmt.Sprint("id", len(body)), command: command, reply: reply}
	a.callsShell = strings.Contains(string(body), `"tools"`) && !endsWithToolResult(body)
	w.Header().Set("Content-Type", "text/event-stream")
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"):
		shellTool := "bash" // opencode's
		if strings.Contains(string(body), `"name":"Bash"`) {
			shellTool = "Bash" // Claude Code's
		}
		a.asAnthropic(shellTool)
	case strings.HasSuffix(path, "/responses"):
		a.asOpenAI()
	case strings.HasSuffix(path, ":streamGenerateContent"):
		a.asGoogle()
	default:
		http.NotFound(w, r)
	}
}

// endsWithToolResult reports whether the client's last turn in a request is a tool's result.
func endsWithToolResult(body []byte) bool {
	var request struct{ Messages, Input, Contents []json.RawMessage } // one name for each vendor
	if json.Unmarshal(body, &request) != nil {
		return false
	}
	for _, turn := range slices.Backward(slices.Concat(request.Messages, request.Input, request.Contents)) {
		var head struct{ Role, Type string }
		if json.Unmarshal(turn, &head) != nil {
			continue
		}
		if head.Type == "function_call_output" {
			return true
		}
		if head.Role == "user" {
			return strings.Contains(string(turn), `"tool_result"`) || strings.Contains(string(turn), `"functionResponse"`)
		}
	}
	return false
}

// An answer is a reply, or else a shell call.
type answer struct {
	w          io.Writer
	id         string
	callsShell bool
	command    string
	reply      string
}

// event sends a server-sent event, whose JSON has its type and any further fields.
func (a answer) event(kind string, fields ...string) {
	fields = slices.Insert(fields, 0, `"type":`+quote(kind))
	fmt.Fprintf(a.w, "event: %s\ndata: {%s}\n\n", kind, strings.Join(fields, ","))
}

func (a answer) asAnthropic(shellTool string) {
	block := `{"type":"text","text":""}`
	delta := `{"type":"text_delta","text":` + quote(a.reply) + `}`
	stopReason := "end_turn"
	if a.callsShell {
		input := fmt.Sprintf(`{"description":"work","command":%s}`, quote(a.command))
		block = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, a.id, shellTool)
		delta = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, quote(input))
		stopReason = "tool_use"
	}
	const message = `"message":{"id":%q,"type":"message","role":"assistant","model":"m","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`
	a.event("message_start", fmt.Sprintf(message, a.id))
	a.event("content_block_start", `"index":0`, `"content_block":`+block)
	a.event("content_block_delta", `"index":0`, `"delta":`+delta)
	a.event("content_block_stop", `"index":0`)
	a.event("message_delta", fmt.Sprintf(`"delta":{"stop_reason":%q}`, stopReason), `"usage":{"output_tokens":1}`)
	a.event("message_stop")
}

func (a answer) asOpenAI() {
	item := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":` + quote(a.reply) + `}]}`
	if a.callsShell {
		arguments := fmt.Sprintf(`{"cmd":%s}`, quote(a.command))
		item = fmt.Sprintf(`{"type":"function_call","name":"exec_command","call_id":%q,"arguments":%s}`, a.id, quote(arguments))
	}
	response := fmt.Sprintf(`"response":{"id":%q}`, a.id)
	a.event("response.created", response)
	a.event("response.output_item.done", `"item":`+item)
	const usage = `"usage":{"input_tokens":1,"output_tokens":1,"total_tokens":2}`
	a.event("response.completed", fmt.Sprintf(`"response":{"id":%q,%s}`, a.id, usage))
}

func (a answer) asGoogle() {
	part := `{"text":` + quote(a.reply) + `}`
	if a.callsShell {
		part = fmt.Sprintf(`{"functionCall":{"name":"run_shell_command","args":{"command":%s}}}`, quote(a.command))
	}
	const usage = `"usageMetadata":{"promptTokenCount":1,"candidatesTokenCount":1,"totalTokenCount":2}`
	fmt.Fprintf(a.w, `data: {"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],%s}`+"\n\n", part, usage)
}

// quote returns text as a JSON string.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // every string can be encoded
	return string(quoted)
}
