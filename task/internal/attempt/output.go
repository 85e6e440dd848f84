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
func (l *loop) launch(ctx context.Context, layout confine.Layout, command confine.Command, input string) (confine.Result, error) {
	if input != "" && transcript.IsKnown(l.worker.agentName()) {
		briefing, err := l.briefing(layout)
		if err != nil {
			return confine.Result{}, err
		}
		input += briefing
	}
	closeChannel := l.openChannel(&layout)
	defer closeChannel()

	dir := l.task.Dir()
	log, err := l.newLog(dir.AgentLog(), dir.AttemptLog)
	if err != nil {
		return confine.Result{}, fmt.Errorf("create the agent's log: %w", err)
	}
	agentCtx, stopAgent := context.WithCancel(ctx)
	defer stopAgent()
	turn := &turn{ctx: agentCtx, stop: stopAgent, layout: layout, command: command, log: log}
	var result confine.Result
	if l.worker.interactive {
		result, err = l.launchInteractive(turn, input)
	} else {
		result, err = l.launchHeadless(turn, input)
	}
	l.agentWasStopped = agentCtx.Err() != nil
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		err = nil // the summary or the monitor shows why
	}
	return result, err
}

// A turn is one run of the worker's command.
type turn struct {
	// ctx ends with the task's, or on stop.
	ctx     context.Context
	stop    func()
	layout  confine.Layout
	command confine.Command
	log     io.WriteCloser
	// answered, if set, is told each answer of the model.
	answered func(text string)
}

func (l *loop) launchHeadless(t *turn, input string) (confine.Result, error) {
	t.command.Stdin = strings.NewReader(input)
	t.command.Stdout = t.log
	if l.work.Output != nil {
		t.command.Stdout = io.MultiWriter(t.log, optionalWriter{l.work.Output})
	}
	_, idleTimeout := l.timeouts()
	defer l.monitor.watchSilence(idleTimeout, t.stop, nil)()
	result, err := l.launchTurn(t)
	if l.lastWords.Line == "" {
		l.lastWords = transcript.LastWordsOfOutput(gate.Tail(l.task.Dir().AgentLog(), 4<<10))
		// A preset's log also has the output of its tools.
		l.lastWords.IsQuestion = l.lastWords.IsQuestion && !l.worker.reportsEvents()
	}
	return result, err
}

// launchTurn needs the command's Stdout, and closes the log.
func (l *loop) launchTurn(t *turn) (confine.Result, error) {
	t.command.Stderr = t.command.Stdout
	if l.worker.session == nil {
		return l.launchWatched(t, t.log)
	}
	return l.launchAgent(t)
}

// launchWatched shows the monitor all that the command prints, and then closes a file.
func (l *loop) launchWatched(t *turn, file io.Closer) (confine.Result, error) {
	return launch.Logged(t.ctx, l.config.Policy(), t.layout, t.command, file, l.monitor)
}

// launchAgent also keeps the task's summary up to date, and ends the agent when its tokens are used up.
func (l *loop) launchAgent(t *turn) (confine.Result, error) {
	brake := &brake{stop: t.stop}
	saver := newSaver()
	reader := transcript.NewReader(transcript.Options{
		Agent:    l.worker.agentName(),
		Earlier:  l.task.Record().Transcript,
		Text:     t.command.Stdout,
		Answered: t.answered,
		Changed: func(summary transcript.Summary) {
			saver.offer(summary)
			if l.isOverBudget(summary.Usage) {
				brake.engage()
			}
		},
	})
	brake.meter = reader.Answer
	isMetered := observeModel(&t.layout, brake)
	events := io.Closer(io.NopCloser(nil))
	if l.worker.reportsEvents() {
		dir := l.task.Dir()
		file, err := l.newLog(dir.AgentEvents(), dir.AttemptEvents)
		if err != nil {
			t.log.Close()
			return confine.Result{}, fmt.Errorf("create the file of the agent's events: %w", err)
		}
		events = file
		t.command.Stdout = io.MultiWriter(file, reader.Stdout())
		t.command.Stderr = reader.Stderr()
	} else if !isMetered && l.maxTokens() > 0 {
		l.task.Report().Notice("the limit on tokens has no effect: the agent reports none, and reaches its model without taskr")
	}

	go saver.run(t.ctx, l.task)
	result, err := l.launchWatched(t, events)
	summary := reader.Finish()
	if reader.HasSpoken() {
		l.lastWords = transcript.LastWordsOfMessage(summary.LastMessage)
	}
	saveErr := saver.finish(summary)
	closeErr := t.log.Close()
	if errors.Is(err, context.Canceled) && (saveErr != nil || closeErr != nil) {
		err = nil // it would hide them
	}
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
	return gate.CreateLog(latest, l.config.User().Limits().Log.Bytes, [2]string{})
}
