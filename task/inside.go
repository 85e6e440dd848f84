package task

import (
	"context"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/channel"
	"github.com/taskr-dev/taskr/task/internal/problem"
)

// Sandbox is a task's sandbox, as a program inside it sees that. No [Project] can be opened there.
type Sandbox struct {
	// Task is the task's name.
	Task string
	// Waiting, if set, is called when [Sandbox.Gate] has to wait for an earlier request.
	Waiting func()

	channel string
}

// Inside returns the sandbox that a process with these variables runs in, if it runs in a task's.
func Inside(getenv func(string) string) (sandbox Sandbox, found bool) {
	if getenv("TASKR_TASK") == "" || getenv("TASKR_PHASE") == "" {
		return Sandbox{}, false
	}
	return Sandbox{Task: getenv("TASKR_TASK"), channel: getenv(channel.Variable)}, true
}

// Gate asks the taskr that runs the agent to check the task's files as they are, with
// the named gates or else those for tasks. Only the agent and its commands can ask.
// The verdict is advice: no pass is stored, and the gates run again when the agent ends.
func (s Sandbox) Gate(ctx context.Context, gates []string) (gate.Verdict, error) {
	if s.channel == "" {
		hint := "run `taskr gate --task " + s.Task + "` outside the sandbox"
		return gate.Verdict{}, problem.Usage("inside a task's sandbox, only its agent can ask for the gates", hint)
	}
	return channel.Ask(ctx, s.channel, gates, s.Waiting)
}
