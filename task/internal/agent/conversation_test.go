package agent

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/taskr-dev/taskr/confine"
)

func TestRunContinuesTheTasksConversation(t *testing.T) {
	const (
		message = `{"type": "user"}` + "\n"
		rollout = "sessions/2000/01/01/rollout-"
		db      = "data/opencode/opencode.db"
	)
	for _, c := range []struct {
		name, agent string
		state       files
		history     History
		// want is part of the command, at a terminal and without one.
		want      string
		hasPrompt bool
	}{
		{"the first run", "claude", nil, History{}, "--session-id ", false},
		{"a run that was cut short", "claude", files{"projects/p/a.jsonl": message, "projects/p/b.jsonl": message}, History{ID: "a"}, "--resume a", true},
		{"one that ended before its first message", "claude", files{"projects/p/a.jsonl": "{}"}, History{ID: "a"}, "--session-id ", false},
		{"a task of the first release", "claude", files{"projects/p/a.jsonl": message}, History{HasFinished: true}, "--resume a", true},
		{"a lost conversation", "claude", nil, History{ID: "a", HasFinished: true}, "--session-id ", false},
		{"a name that is no id", "claude", files{"projects/p/--help.jsonl": message}, History{}, "--session-id ", false},
		{"a run that was cut short", "gemini", files{".gemini/tmp/p/chats/session-1.jsonl": `{"sessionId": "a"}` + "\n" + message}, History{ID: "a"}, "--resume a", true},
		{"an interactive run with a subagent", "codex", files{
			rollout + "1.jsonl": `{"payload": {"id": "a", "source": "cli"}}` + "\n{}",
			rollout + "2.jsonl": `{"payload": {"id": "b", "source": {"subagent": {}}}}` + "\n{}",
		}, History{}, "resume a", false},
		{"a headless run", "opencode", files{db: ""}, History{ID: "ses_a"}, "--session ses_a", true},
		{"an interactive run", "opencode", files{db: ""}, History{HasFinished: true}, "--continue", true},
	} {
		t.Run(c.agent+"/"+c.name, func(t *testing.T) {
			u := user{env: everyKey, model: "openai/big"}
			j := u.join(t, c.agent, u.host(t))
			write(t, j.state, c.state)
			c.history.State = j.state
			for _, interactive := range []bool{false, true} {
				conversation := j.session.Conversation(c.history, interactive)
				command := confine.Command{}
				j.session.SetCommand(&command, conversation, interactive)
				line := strings.Join(command.Args, " ")
				if !strings.Contains(line, c.want) || !strings.Contains(line, "--model=openai/big") || conversation.HasPrompt != c.hasPrompt {
					t.Errorf("got %q for %+v", line, conversation)
				}
			}
		})
	}
}

func TestConversationIsFoundThroughNoLinkOrPipe(t *testing.T) {
	state, outside := t.TempDir(), t.TempDir()
	write(t, outside, files{"projects/p/a.jsonl": `{"type": "user"}`})
	check(t, os.MkdirAll(filepath.Join(state, "projects/q"), 0o700))
	check(t, os.Symlink(filepath.Join(outside, "projects/p"), filepath.Join(state, "projects/p")))
	check(t, syscall.Mkfifo(filepath.Join(state, "projects/pipe"), 0o600))
	check(t, syscall.Mkfifo(filepath.Join(state, "projects/q/b.jsonl"), 0o600))
	archive := claudePreset().archive
	if archive.find(state, "a").Exists || !archive.find(outside, "a").Exists {
		t.Error("the conversation is found through the link, or not where it lies")
	}
}
