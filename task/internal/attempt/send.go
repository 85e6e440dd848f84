package attempt

import (
	"cmp"
	"context"
	"errors"

	"github.com/taskr-dev/taskr/task/internal/eventlog"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// errNotRunning means that a task has no run that would take a message.
var errNotRunning = errors.New("the task is not running")

// Send leaves a message with a task's run, and returns a record that is Running.
// If there is no run, it resumes the task with the message. After an error without a record, the task does not have it.
func (r Runner) Send(ctx context.Context, name, message string, w Work) (record.Record, error) {
	if err := checkPrompt(message); err != nil {
		return record.Record{}, err
	}
	var task *workspace.Owned
	var posted record.Record
	var err error
	waitErr := lock.Await(ctx, "the taskr that has this task", r.Tasks.Events.For(name).Notice, func() bool {
		task, err = r.Tasks.Claim(ctx, name)
		if errors.Is(err, workspace.ErrClaimed) {
			posted, err = r.post(ctx, name, message)
		}
		return !errors.Is(err, errNotRunning)
	})
	if waitErr != nil {
		return record.Record{}, waitErr
	}
	if err != nil || task == nil {
		return posted, err
	}
	defer task.Close()
	w.Prompt = message
	w.isMessage = true
	last := task.Record().Flags
	w.Timeout = cmp.Or(w.Timeout, last.Timeout)
	w.IdleTimeout = cmp.Or(w.IdleTimeout, last.IdleTimeout)
	w.MaxTokens = cmp.Or(w.MaxTokens, last.MaxTokens)
	return r.resume(ctx, task, w)
}

func (r Runner) post(ctx context.Context, name, message string) (record.Record, error) {
	task, err := r.Tasks.Open(ctx, name)
	if err != nil {
		return record.Record{}, err
	}
	defer task.Close()
	err = task.Update(ctx, func(tx *workspace.Tx) error {
		if tx.Record.State != record.Running || !task.IsRunning() {
			return errNotRunning
		}
		if tx.Record.InboxSize()+len(message) > MaxPrompt {
			return problem.Refusal("the messages that wait for "+name+" would be over the limit of 1 MiB", "send this one once the agent has taken the others")
		}
		tx.Record.Post(message)
		return nil
	})
	if err != nil {
		return record.Record{}, err
	}
	r.Tasks.Log(name, eventlog.Entry{Kind: eventlog.Message, Text: message})
	return task.Record(), nil
}
