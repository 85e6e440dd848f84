package attempt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/launch"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/transcript"
)

// launch runs the worker's command, with its output in the task's log and before the user.
func (l *loop) launch(ctx context.Context, layout confine.Layout, command confine.Command) (confine.Result, error) {
	if l.worker.reportsEvents() {
		briefing, err := l.briefing(layout)
		if err != nil {
			return confine.Result{}, err
		}
		command.Stdin = io.MultiReader(command.Stdin, strings.NewReader(briefing))
	}
	closeChannel := l.openChannel(&layout)
	defer closeChannel()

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
	if l.worker.session == nil {
		return launch.Logged(ctx, l.config.Policy(), layout, command, log)
	}
	return l.launchAgent(ctx, layout, command, log)
}

// launchAgent also keeps the task's summary up to date, and ends the agent when its tokens are used up. It closes the log.
func (l *loop) launchAgent(ctx context.Context, layout confine.Layout, command confine.Command, log io.Closer) (confine.Result, error) {
	agentCtx, stopAgent := context.WithCancel(ctx)
	defer stopAgent()
	brake := &brake{stop: stopAgent}
	saver := newSaver()
	reader := transcript.NewReader(transcript.Options{
		Agent:   l.worker.agentName(),
		Earlier: l.task.Record().Transcript,
		Text:    command.Stdout,
		Changed: func(summary transcript.Summary) {
			saver.offer(summary)
			if l.isOverBudget(summary.Usage) {
				brake.engage()
			}
		},
	})
	brake.meter = reader.Answer
	isMetered := observeModel(&layout, brake)
	events := io.Closer(io.NopCloser(nil))
	if l.worker.reportsEvents() {
		dir := l.task.Dir()
		file, err := l.newLog(dir.AgentEvents(), dir.AttemptEvents)
		if err != nil {
			log.Close()
			return confine.Result{}, fmt.Errorf("create the file of the agent's events: %w", err)
		}
		events = file
		command.Stdout = io.MultiWriter(file, reader.Stdout())
		command.Stderr = reader.Stderr()
	} else if !isMetered && l.maxTokens() > 0 {
		l.task.Report().Notice("the limit on tokens has no effect: the agent reports none, and reaches its model without taskr")
	}

	go saver.run(ctx, l.task)
	result, err := launch.Logged(agentCtx, l.config.Policy(), layout, command, events)
	l.agentWasStopped = agentCtx.Err() != nil
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		err = nil // the summary shows why
	}
	saveErr := saver.finish(reader.Finish())
	closeErr := log.Close()
	return result, errors.Join(err, saveErr, closeErr)
}

// observeModel shows the model's traffic to an observer, and reports whether that passes through taskr.
func observeModel(layout *confine.Layout, observer confine.Observer) (found bool) {
	layout.Endpoints = slices.Clone(layout.Endpoints)
	for i, endpoint := range layout.Endpoints {
		if !endpoint.Registry {
			layout.Endpoints[i].Observer = observer
			found = true
		}
	}
	return found
}

// reportsEvents reports whether the worker is a headless preset, whose output is to be decoded.
func (w *worker) reportsEvents() bool { return !w.interactive && transcript.IsKnown(w.agentName()) }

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
