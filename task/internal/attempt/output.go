package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/launch"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/transcript"
)

// launch runs the worker's command, with its output in the task's log and before the user.
func (l *loop) launch(ctx context.Context, layout confine.Layout, command confine.Command) (confine.Result, error) {
	dir := l.task.Dir()
	log, err := l.newLog(dir.AgentLog(), dir.AttemptLog)
	if err != nil {
		return confine.Result{}, fmt.Errorf("create the agent's log: %w", err)
	}
	command.Stdout = log
	if l.worker.interactive {
		command.Stdin = l.work.Keyboard
		command.Stdout = io.MultiWriter(log, l.work.Screen)
	} else if l.work.Output != nil {
		command.Stdout = io.MultiWriter(log, optionalWriter{l.work.Output})
	}
	command.Stderr = command.Stdout
	if l.worker.interactive || !transcript.IsKnown(l.worker.agentName()) {
		return launch.Logged(ctx, l.config.Policy(), layout, command, log)
	}

	result, err := l.launchDecoded(ctx, layout, command)
	return result, cmp.Or(err, log.Close())
}

// launchDecoded runs a preset. What would have got its output gets its events as text.
func (l *loop) launchDecoded(ctx context.Context, layout confine.Layout, command confine.Command) (confine.Result, error) {
	dir := l.task.Dir()
	events, err := l.newLog(dir.AgentEvents(), dir.AttemptEvents)
	if err != nil {
		return confine.Result{}, fmt.Errorf("create the file of the agent's events: %w", err)
	}
	earlier := l.task.Record().Transcript
	saver := startSaver(ctx, l.task)
	reader := transcript.NewReader(transcript.Options{
		Agent:   l.worker.agentName(),
		Earlier: earlier,
		Text:    command.Stdout,
		Changed: saver.offer,
	})
	command.Stdout = io.MultiWriter(events, reader.Stdout())
	command.Stderr = reader.Stderr()
	result, err := launch.Logged(ctx, l.config.Policy(), layout, command, events)
	saveErr := saver.finish(reader.Finish())
	return result, errors.Join(err, saveErr)
}

// An optionalWriter never fails: a reader that has gone away, as with `| head`, must not stop the agent.
type optionalWriter struct{ to io.Writer }

func (w optionalWriter) Write(p []byte) (int, error) {
	_, _ = w.to.Write(p)
	return len(p), nil
}

// newLog keeps the log of the previous attempt under that attempt's number.
func (l *loop) newLog(latest string, earlier func(attempt int) string) (*gate.Log, error) {
	if previous := l.task.Record().Attempts; previous > 0 && !statedir.Exists(earlier(previous)) {
		if err := os.Rename(latest, earlier(previous)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return gate.CreateLog(latest, l.config.User().Limits().Log, [2]string{})
}
