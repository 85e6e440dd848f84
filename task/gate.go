package task

import (
	"cmp"
	"context"
	"slices"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/gatedir"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/watch"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// GateOptions choose the gates and what they check. With no Task or Rev that is
// the task that the project was opened in, or else the checkout as it stands.
type GateOptions struct {
	// Gates, if empty, are those for the Occasion.
	Gates    []string
	Occasion gate.Occasion
	// Args are for the command of the one gate that is named. Such a run stores no pass.
	Args []string
	// Fix runs the fixes of the gates that fail, writes their changes to the files
	// and checks again. Approve allows changes to the checkout's protected paths.
	Fix, Approve bool

	Task, Rev string
	// Staged checks the index instead of the files.
	Staged bool
	// Base is the revision to measure the change against, instead of the one that it builds on.
	Base string

	NoCache bool
	// NoBase spares finding out whether a failure is the base's too.
	NoBase bool
	Jobs   int
}

func (o GateOptions) validate() error {
	switch {
	case o.Fix && (o.Rev != "" || o.Staged):
		return problem.Usage("--fix changes files, so it cannot go with --rev or --staged", "leave one of them out")
	case o.Fix && len(o.Args) > 0:
		return problem.Usage("--fix cannot go with arguments", "leave them out, or use `taskr run --apply -- CMD`")
	}
	return nil
}

// Gate returns a verdict. A failing gate is not an error, but having no gates is.
func (p *Project) Gate(ctx context.Context, o GateOptions) (gate.Verdict, error) {
	if err := o.validate(); err != nil {
		return gate.Verdict{}, err
	}
	op, err := p.begin()
	if err != nil {
		return gate.Verdict{}, err
	}
	return op.gate(ctx, o)
}

func (op *operation) gate(ctx context.Context, o GateOptions) (gate.Verdict, error) {
	switch {
	case o.Task != "":
		return op.gateTask(ctx, o.Task, o)
	case o.Rev != "":
		return op.gateRevision(ctx, o)
	case op.currentTask != "":
		return op.gateTask(ctx, op.currentTask, o)
	}
	return op.gateCheckout(ctx, o)
}

// check runs the gates that the options choose.
func (op *operation) check(ctx context.Context, dir *gatedir.Dir, c *config.Config, subject gatedir.Subject, o GateOptions) (gate.Verdict, error) {
	subject, err := op.measured(dir, subject, o)
	if err != nil {
		return gate.Verdict{}, err
	}
	return dir.Check(ctx, c, subject, o.internal())
}

func (o GateOptions) internal() gatedir.Options {
	return gatedir.Options{Gates: o.Gates, Occasion: o.Occasion, Args: o.Args, NoCache: o.NoCache, NoBase: o.NoBase, Jobs: o.Jobs}
}

// liveFiles are those of the checkout or of a task, which a fix can change.
type liveFiles struct {
	current func(context.Context) (gatedir.Subject, error)
	apply   func(context.Context, gatedir.Changes) error
}

// checkFiles is check for files as they are. With Fix, it checks again for as long as fixes change them.
func (op *operation) checkFiles(ctx context.Context, dir *gatedir.Dir, c *config.Config, files liveFiles, o GateOptions) (gate.Verdict, error) {
	current := func(ctx context.Context) (gatedir.Subject, error) {
		subject, err := files.current(ctx)
		if err != nil {
			return subject, err
		}
		return op.measured(dir, subject, o)
	}
	options := o.internal()
	if o.Fix {
		options.Fixer = &gatedir.Fixer{Current: current, Apply: files.apply}
	}
	for {
		subject, err := current(ctx)
		if err != nil {
			return gate.Verdict{}, err
		}
		verdict, err := dir.Check(ctx, c, subject, options)
		if err != nil || !options.Fixer.Changed() {
			return verdict, err
		}
	}
}

// measured returns the subject with the base that gates are to get.
func (op *operation) measured(dir *gatedir.Dir, subject gatedir.Subject, o GateOptions) (gatedir.Subject, error) {
	subject, err := op.withChosenBase(dir, subject, o)
	if err == nil && subject.Base.IsZero() {
		subject.Base, err = dir.Objects().WriteEmptyCommit()
	}
	return subject, err
}

// withChosenBase applies the base that the user gave, or else implied by taking the settings from a revision.
func (op *operation) withChosenBase(dir *gatedir.Dir, subject gatedir.Subject, o GateOptions) (gatedir.Subject, error) {
	switch {
	case o.Base != "":
		base, err := op.resolveHere(o.Base)
		if err != nil {
			return subject, err
		}
		subject.Base, err = dir.Objects().Resolve(base)
		return subject, err
	case op.settings.Revision != "":
		target, err := dir.Objects().Resolve(op.settings.Revision)
		if err != nil {
			return subject, err
		}
		return dir.MeasureAgainst(subject, target)
	}
	return subject, nil
}

func (op *operation) gateCheckout(ctx context.Context, o GateOptions) (gate.Verdict, error) {
	c, err := op.settings.Load(op.repo)
	if err != nil {
		return gate.Verdict{}, err
	}
	dir, err := op.gates.ForCheckout(ctx)
	if err != nil {
		return gate.Verdict{}, err
	}
	defer dir.Close()
	if o.NoCache {
		if err := dir.ForgetFiles(); err != nil {
			return gate.Verdict{}, err
		}
	}
	files := liveFiles{
		current: func(ctx context.Context) (gatedir.Subject, error) {
			if o.Staged {
				return dir.StagedSubject()
			}
			return op.checkoutSubject(ctx, dir, o)
		},
		apply: func(ctx context.Context, changes gatedir.Changes) error {
			return changes.ApplyToCheckout(ctx, o.Approve)
		},
	}
	return op.checkFiles(ctx, dir, c, files, o)
}

// checkoutSubject is the checkout as it stands, measured against HEAD. Where a
// commit was checked out in order to be checked, as in CI, that commit is the change.
func (op *operation) checkoutSubject(ctx context.Context, dir *gatedir.Dir, o GateOptions) (gatedir.Subject, error) {
	files, _, err := dir.FilesSubject(ctx)
	if err != nil {
		return files, err
	}
	isCI := op.settings.User.Getenv("CI") != ""
	isForReview := op.repo.Branch() == "" || op.settings.Revision != "" || o.Occasion == gate.OnPush || o.Occasion == gate.OnMerge
	if !isCI && !isForReview {
		return files, nil
	}
	head, err := dir.RevisionSubject(files.Commit)
	// In CI, further files are the job's own, such as a report.
	if isCI || head.Tree == files.Tree {
		files.Base = head.Base
	}
	return files, err
}

func (op *operation) gateRevision(ctx context.Context, o GateOptions) (gate.Verdict, error) {
	c, err := op.settings.Load(op.repo)
	if err != nil {
		return gate.Verdict{}, err
	}
	revision, err := op.resolveHere(o.Rev)
	if err != nil {
		return gate.Verdict{}, err
	}
	commit, err := resolve(op.repo, revision)
	if err != nil {
		return gate.Verdict{}, err
	}
	dir, err := op.gates.ForRevision(ctx, op.repo, commit)
	if err != nil {
		return gate.Verdict{}, err
	}
	defer dir.Close()
	subject, err := dir.RevisionSubject(commit)
	if err != nil {
		return gate.Verdict{}, err
	}
	return op.check(ctx, dir, c, subject, o)
}

func (op *operation) gateTask(ctx context.Context, name string, o GateOptions) (gate.Verdict, error) {
	task, err := op.tasks.Open(ctx, name)
	if err != nil {
		return gate.Verdict{}, err
	}
	defer task.Close()
	c, err := task.Config()
	if err != nil {
		return gate.Verdict{}, err
	}
	files := liveFiles{
		current: func(ctx context.Context) (gatedir.Subject, error) {
			if o.Staged {
				return stagedSubject(ctx, task)
			}
			return filesSubject(ctx, task)
		},
		apply: func(ctx context.Context, changes gatedir.Changes) error {
			return task.WriteChanges(ctx, c, changes.From, changes.To, changes.Has)
		},
	}
	if len(o.Gates) == 0 && !o.Staged {
		o.Occasion = cmp.Or(o.Occasion, gate.OnTask)
	}
	dir := op.gates.ForTask(task.Dir(), task.Objects())
	defer dir.Close()
	verdict, err := op.checkFiles(ctx, dir, c, files, o)
	if err != nil || len(o.Args) > 0 { // a run with arguments says nothing about the task
		return verdict, err
	}
	due, err := c.GatesFor(gate.OnTask)
	if err != nil {
		return verdict, err
	}
	return verdict, task.Apply(ctx, func(r *record.Record) {
		if !task.IsRunning() { // a run records its own verdict
			r.Checked(verdict, c.Gates().Names(), due)
		}
	})
}

// filesSubject is a task's files as they are.
func filesSubject(ctx context.Context, task *workspace.Task) (gatedir.Subject, error) {
	files, err := task.CurrentFiles(ctx)
	subject := gatedir.TaskSubject(task.Record())
	subject.Tree = files.Tree
	return subject, err
}

// stagedSubject is the user's index in a task's directory.
func stagedSubject(ctx context.Context, task *workspace.Task) (gatedir.Subject, error) {
	tree, err := task.Staged(ctx)
	subject := gatedir.TaskSubject(task.Record())
	subject.Tree = tree
	return subject, err
}

// Watch gates the checkout or a task again whenever its files change, until ctx
// ends. A run that is out of date is cancelled, and its verdict not reported.
func (p *Project) Watch(ctx context.Context, o GateOptions, report func(gate.Verdict, error)) error {
	if err := o.validate(); err != nil {
		return err
	}
	o.Task = cmp.Or(o.Task, p.currentTask)
	o.NoBase = true
	name := o.Task
	return watch.Loop{
		Look: func(ctx context.Context) (gitsafe.Hash, []string, error) { return p.look(ctx, name, "") },
		Act: func(ctx context.Context) {
			verdict, err := p.Gate(ctx, o)
			o.NoCache = false // that is for the first round
			if ctx.Err() == nil {
				report(verdict, err)
			}
		},
		Complain: func(err error) { report(gate.Verdict{}, err) },
	}.Run(ctx)
}

// GateNames lists the gates of the checkout's settings.
func (p *Project) GateNames() ([]string, error) {
	plan, err := p.plan()
	if err != nil {
		return nil, err
	}
	return plan.Names(), nil
}

// Definitions returns the gates of the checkout's settings, and then its commands.
func (p *Project) Definitions() ([]gate.Gate, error) {
	plan, err := p.plan()
	if err != nil {
		return nil, err
	}
	return slices.Concat(plan.WithRole(gate.AsGate), plan.WithRole(gate.AsCommand)), nil
}

func (p *Project) plan() (*gate.Plan, error) {
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	return op.settings.Plan()
}
