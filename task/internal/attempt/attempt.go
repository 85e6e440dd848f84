// Package attempt runs the loop of agent and gates in one task: the agent works,
// a snapshot is taken, the gates check it, and their failures go back to the
// agent until they pass or its attempts are spent.
package attempt

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/eventlog"
	"github.com/taskr-dev/taskr/task/internal/gatedir"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/workspace"
	"github.com/taskr-dev/taskr/worktree"
)

// ErrRateLimited comes with the record of a task that was interrupted because its model's host is rate-limiting it.
var ErrRateLimited = errors.New("rate-limited")

// Runner starts and resumes tasks. Each returns the task's record as the run
// left it, also beside an error. If no run began, the record is empty.
type Runner struct {
	Tasks    *workspace.Store
	Gates    *gatedir.Pool
	Settings *config.Loader
	// Program is the taskr executable that agents get, if any.
	Program string
}

// Start creates a task, and runs its agent and gates.
func (r Runner) Start(ctx context.Context, name string, from workspace.CreateOptions, w Work) (record.Record, error) {
	c, err := r.Settings.Load(r.Tasks.Repo)
	if err != nil {
		return record.Record{}, err
	}
	worker, err := newWorker(c, w)
	if err != nil {
		return record.Record{}, err
	}
	if err := worker.chooseMode(w, w.Prompt != ""); err != nil {
		return record.Record{}, err
	}
	from.Prompt = w.Prompt
	from.Run = &record.Run{Agent: worker.agentName(), Command: w.Command, Model: worker.model(), Interactive: worker.interactive, Flags: w.flags(), Entry: w.Entry}
	task, err := r.Tasks.Create(ctx, name, from)
	if err != nil {
		return record.Record{}, err
	}
	defer task.Close()

	l := &loop{runner: r, task: task, config: c, work: w, worker: worker}
	err = l.run()
	// A start in which nothing could run leaves no task behind.
	untouched := !l.agentRan && task.Record().Tree == task.Record().StartTree
	if untouched && couldNotStart(err) {
		return record.Record{}, errors.Join(err, task.Discard())
	}
	return task.Record(), err
}

// couldNotStart reports whether err means that a confined command never began.
func couldNotStart(err error) bool {
	return problem.Is[*confine.SetupError](err) || problem.Is[*confine.ProgramError](err)
}

// Resume runs the agent and the gates in an existing task. The prompt of w is a follow-up.
func (r Runner) Resume(ctx context.Context, name string, w Work) (record.Record, error) {
	task, err := r.Tasks.Claim(ctx, name)
	if err != nil {
		return record.Record{}, err
	}
	defer task.Close()
	return r.resume(ctx, task, w)
}

func (r Runner) resume(ctx context.Context, task *workspace.Owned, w Work) (record.Record, error) {
	c, err := task.Config()
	if err != nil {
		return record.Record{}, err
	}
	namesWorker := w.Agent != "" || len(w.Command) > 0
	if !namesWorker {
		w.Agent = task.Record().Agent
		w.Command = task.Record().Command
		w.needsTerminal = task.Record().Flags.NeedsTerminal
	}
	// A model belongs to the agent that it was chosen for.
	if w.Model == "" && w.Agent == task.Record().LastAgent() {
		w.Model = task.Record().Model
	}
	worker, err := newWorker(c, w)
	if err != nil {
		return record.Record{}, err
	}
	// The snapshot forgets the verdict on files that have changed since. Files
	// that are past a limit are left for the agent to remove.
	if err := task.Snapshot(task.Context()); err != nil && !problem.Is[*worktree.Error](err) {
		return record.Record{}, err
	}
	hasInput := w.Prompt != "" || w.OnlyGates || task.Record().HasOpenRequest() || feedback(task.Record()) != ""
	hasMissedInput := worker.session != nil && task.Record().AgentMissedMessages
	if err := worker.chooseMode(w, hasInput || hasMissedInput); err != nil {
		return record.Record{}, err
	}
	if paused := task.Record().PausedAgent; paused != "" && !namesWorker && !w.OnlyGates {
		const note = "the last command, `%s`, does the work and gets the prompt; to go back to the agent, resume with --agent %s"
		task.Report().Notice(fmt.Sprintf(note, strings.Join(w.Command, " "), paused))
	}
	run := record.Run{
		Agent:       worker.agentName(),
		Command:     w.Command,
		Model:       worker.model(),
		Interactive: worker.interactive,
		Flags:       w.flags(),
		NeedsAgent:  namesWorker || w.Prompt != "" || w.Interactive,
		SkipAgent:   w.OnlyGates,
		Entry:       w.Entry,
	}
	if w.isMessage {
		run.Message = w.Prompt
	} else {
		run.FollowUp = w.Prompt
	}
	if err := task.Apply(ctx, func(r *record.Record) { r.BeginRun(run) }); err != nil {
		return record.Record{}, err
	}
	if w.Prompt != "" {
		r.Tasks.Log(task.Record().Name, eventlog.Entry{Kind: eventlog.Message, Text: w.Prompt})
	}
	l := &loop{runner: r, task: task, config: c, work: w, worker: worker}
	err = l.run()
	return task.Record(), err
}
