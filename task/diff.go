package task

import (
	"context"
	"io"
	"path"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/task/internal/landing"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// DiffOptions narrow a diff, and choose its form.
type DiffOptions struct {
	// Stat lists the files with their numbers of lines, and NameOnly without.
	Stat, NameOnly bool
	// Paths limit it as git's pathspecs do, from the directory that the project was opened in.
	Paths []string
	// SinceLast shows only what the task has changed since its agent got the user's last message.
	SinceLast bool
	// From names another task. The diff then leads from the files that this would land to those of the task.
	From string
}

// Diff is [Project.DiffWith] for the whole of a task. With stat it lists the files.
func (p *Project) Diff(ctx context.Context, name string, w io.Writer, stat bool) (Status, error) {
	return p.DiffWith(ctx, name, w, DiffOptions{Stat: stat})
}

// DiffWith writes what a merge of the task would change on its target now, as a patch
// that git apply takes, and returns its status. If the task cannot be merged,
// it writes the task's own side; if it has landed, what it landed.
func (p *Project) DiffWith(ctx context.Context, name string, w io.Writer, o DiffOptions) (Status, error) {
	op, err := p.begin()
	if err != nil {
		return Status{}, err
	}
	paths, err := p.pathspecs(o.Paths)
	if err != nil {
		return Status{}, err
	}
	task, err := op.tasks.Open(ctx, name)
	if err != nil {
		return Status{}, err
	}
	defer task.Close()
	if err := task.Snapshot(ctx); err != nil {
		return Status{}, err
	}
	r := task.Record()
	status, plan, err := op.review(ctx, task)
	if err != nil {
		return Status{}, err
	}
	difference := sandboxgit.Difference{From: plan.Before, To: plan.After, Format: o.format(), Paths: paths}
	if o.SinceLast {
		before, isKnown, err := task.TreeAtLastMessage(ctx)
		if err != nil {
			return Status{}, err
		}
		if isKnown {
			difference.From = before
			difference.To = r.Tree
		}
	}
	if o.From != "" {
		return status, op.diffFrom(ctx, o.From, r, difference, w)
	}
	return status, op.git.Diff(ctx, task.Objects(), difference, w)
}

// review describes an open task, and returns its plan, whose trees are in the task's store.
func (op *operation) review(ctx context.Context, task *workspace.Task) (Status, landing.Plan, error) {
	plan, err := landing.Review(ctx, op.tasks, task.Objects(), task.Record())
	return op.export(op.tasks.Describe(task.Record()), plan), plan, err
}

// diffFrom writes a task's difference, but from another task. If the two began apart, it
// compares what each would land, so that the target's own changes do not show.
func (op *operation) diffFrom(ctx context.Context, name string, to record.Record, d sandboxgit.Difference, w io.Writer) error {
	other, err := op.tasks.Open(ctx, name)
	if err != nil {
		return err
	}
	defer other.Close()
	if err := other.Snapshot(ctx); err != nil {
		return err
	}
	_, plan, err := op.review(ctx, other)
	if err != nil {
		return err
	}
	if from := other.Record(); from.Start != to.Start && plan.Before == d.From {
		d.From = plan.After
	} else {
		d.From = from.Tree
		d.To = to.Tree
	}
	scratch, err := op.tasks.NewScratch(name, to.Name)
	if err != nil {
		return err
	}
	defer scratch.Close()
	return op.git.Diff(ctx, scratch.Objects, d, w)
}

func (o DiffOptions) format() sandboxgit.Format {
	switch {
	case o.NameOnly:
		return sandboxgit.Names
	case o.Stat:
		return sandboxgit.Stat
	}
	return sandboxgit.Patch
}

// pathspecs gives paths from the root of the tree. One with git's magic, such as :!docs, counts from there already.
func (p *Project) pathspecs(paths []string) ([]string, error) {
	root := p.repo.Root
	if p.currentTask != "" {
		root = p.state.Task(p.currentTask).Work()
	}
	prefix, isBelow := statedir.Below(root, p.workDir)
	if !isBelow {
		prefix = ""
	}
	var specs []string
	for _, given := range paths {
		spec := path.Join(prefix, given)
		if filepath.IsAbs(given) {
			spec, _ = filepath.Rel(root, statedir.ResolveLinks(given)) // if that fails, the empty path is refused
		}
		switch {
		case strings.HasPrefix(given, ":"):
			spec = given
		case given == "" || !filepath.IsLocal(spec):
			return nil, problem.Usage("the path `"+given+"` is not in the repository", "give one as you would to git diff")
		}
		specs = append(specs, spec)
	}
	return specs, nil
}
