package attempt

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/console"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/transcript"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// launchInteractive runs the worker on a console, which also mirrors the user's terminal if the run has one.
func (l *loop) launchInteractive(t *turn, input string) (confine.Result, error) {
	isMirrored := l.work.Keyboard != nil
	screen, err := console.Open(l.task.Dir().TerminalSocket(), isMirrored)
	if err != nil {
		t.log.Close()
		return confine.Result{}, err
	}
	defer screen.Close()
	t.command.Pty = screen.Pty()
	if isMirrored {
		t.command.Terminal = true
		t.command.Stdin = l.work.Keyboard
		t.command.Stdout = io.MultiWriter(t.log, screen, l.work.Screen)
	} else {
		t.command.Env = append(t.command.Env, console.Environ()...)
		t.command.Stdout = io.MultiWriter(t.log, screen)
	}

	session := l.worker.session
	typist := &typist{console: screen, isPreset: l.worker.isPresetOnTerminal(), opening: input}
	if session != nil && input != "" {
		if arguments := session.MessageArguments(input); arguments != nil {
			t.command.Args = slices.Concat(t.command.Args, arguments)
			typist.opening = ""
		}
		isModel := func(e confine.Endpoint) bool { return !e.Registry }
		typist.expectsAnswer = typist.isPreset && slices.ContainsFunc(t.layout.Endpoints, isModel)
	}
	t.answered = typist.noteAnswer
	typingCtx, stopTyping := context.WithCancel(t.ctx)
	typed := make(chan error)
	// A notice would land in the middle of the agent's screen.
	shown := l.runner.Tasks
	tasks := workspace.Store{Repo: shown.Repo, Dir: shown.Dir, Settings: shown.Settings, Git: shown.Git}
	name := l.task.Record().Name
	go func() { typed <- typist.run(typingCtx, &tasks, name) }()

	_, idleTimeout := l.timeouts()
	defer l.monitor.watchSilence(idleTimeout, t.stop, typist.lastWords)()
	result, err := l.launchTurn(t)
	stopTyping()
	// The user has seen the end, so it leaves no question open.
	l.lastWords = transcript.LastWords{Line: typist.lastWords().Line}
	return result, errors.Join(err, <-typed)
}

// A typist gives an interactive agent the user's messages.
type typist struct {
	console  *console.Console
	isPreset bool
	// opening is the turn's input, unless the agent's command has that.
	opening string
	// expectsAnswer says that a preset has an input, and that its model's answers pass through taskr.
	expectsAnswer bool

	mu sync.Mutex
	// answers are the latest, oldest first.
	answers []string
}

// run goes on until ctx ends. It runs beside the loop, so it opens the task for itself.
// A message leaves the inbox only once the agent has read it.
func (t *typist) run(ctx context.Context, tasks *workspace.Store, name string) error {
	task, err := tasks.Open(context.WithoutCancel(ctx), name)
	if err != nil {
		return err
	}
	defer task.Close()
	if t.opening != "" && (!t.awaitReady(ctx) || !t.console.Type(ctx, t.opening)) {
		return nil
	}
	if t.expectsAnswer && !t.awaitAnswer(ctx) {
		return nil
	}
	if err := task.Apply(ctx, (*record.Record).OpeningGiven); err != nil {
		return err
	}
	for isFirst := true; ; isFirst = false {
		message, isFound := awaitMessage(ctx, tasks, name)
		if !isFound || (isFirst && !t.awaitReady(ctx)) {
			return nil
		}
		_ = task.Snapshot(ctx) // without it, `diff --since-last` only shows more
		at := task.Record().Position()
		if !t.console.Type(ctx, message) {
			return nil
		}
		if err := task.Apply(ctx, func(r *record.Record) { r.MessageTyped(at) }); err != nil {
			return err
		}
	}
}

// awaitMessage returns the first of a task's inbox, unless ctx ends before there is one.
func awaitMessage(ctx context.Context, tasks *workspace.Store, name string) (message string, isFound bool) {
	const interval = 100 * time.Millisecond
	seen := statedir.Unseen()
	for {
		if stamp := statedir.StampOf(tasks.Dir.Task(name).Record()); stamp != seen {
			seen = stamp
			if r, err := tasks.Read(name); err == nil && len(r.Inbox) > 0 {
				return r.Inbox[0], ctx.Err() == nil
			}
		}
		select {
		case <-ctx.Done():
			return "", false
		case <-time.After(interval):
		}
	}
}

// noteAnswer is told each answer of the agent's model.
func (t *typist) noteAnswer(text string) {
	const kept = 5
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answers = append(t.answers[max(len(t.answers)-kept+1, 0):], text)
}

func (t *typist) latestAnswers() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.answers)
}

func (t *typist) awaitReady(ctx context.Context) bool {
	if t.isPreset {
		return t.console.AwaitPrompt(ctx)
	}
	return t.console.AwaitPause(ctx)
}

// awaitAnswer is for after an opening, since a preset may replace its prompt when it begins on that.
// It reports false if the agent ends before its model has answered, and so has yet to get the opening.
func (t *typist) awaitAnswer(ctx context.Context) bool {
	const patience = 30 * time.Second
	for began := time.Now(); len(t.latestAnswers()) == 0 && time.Since(began) < patience; {
		select {
		case <-ctx.Done():
			return len(t.latestAnswers()) > 0
		case <-time.After(50 * time.Millisecond):
		}
	}
	return true
}

// lastWords are those above the cursor. A preset draws lines of its own between its message and that.
func (t *typist) lastWords() transcript.LastWords {
	const presetLines = 40
	if t.isPreset {
		return transcript.LastWordsOfScreen(t.console.LinesUpToCursor(presetLines), t.latestAnswers())
	}
	return transcript.LastWordsOfLine(strings.Join(t.console.LinesUpToCursor(1), ""))
}
