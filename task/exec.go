package task

import (
	"context"
	"io"
	"os"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/gatedir"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/launch"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// ExecOptions describe one confined command.
type ExecOptions struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal gives the command a pty that mirrors Stdin.
	Terminal bool
	Signals  <-chan os.Signal
	Publish  []confine.Port
	// NoServices leaves the settings' services out.
	NoServices bool
}

// command runs in dir, below the tree's root, and finds phase in TASKR_PHASE.
func (o ExecOptions) command(c *config.Config, dir, phase string) confine.Command {
	command := confine.Command{
		Args:     o.Args,
		Dir:      dir,
		Env:      []string{"TASKR_PHASE=" + phase},
		Stdin:    o.Stdin,
		Stdout:   o.Stdout,
		Stderr:   o.Stderr,
		Terminal: o.Terminal,
		Signals:  o.Signals,
		Publish:  o.Publish,
	}
	if !o.NoServices {
		command.Services = c.Services()
	}
	return command
}

// subdirectory returns where below root the project was opened, if the tree has that directory.
func (p *Project) subdirectory(root string, objects *gitsafe.Store, tree gitsafe.Hash) (string, error) {
	dir, below := statedir.Below(root, p.workDir)
	if !below {
		return "", nil
	}
	if tracked, err := history.HasPath(objects, tree, dir); err != nil || !tracked {
		return "", err
	}
	return dir, nil
}

// Exec runs a command in a task's worktree as the agent would, but without its
// state and model. It may run beside the agent.
func (p *Project) Exec(ctx context.Context, name string, o ExecOptions) (result confine.Result, err error) {
	op, err := p.begin()
	if err != nil {
		return result, err
	}
	task, err := op.tasks.Open(ctx, name)
	if err != nil {
		return result, err
	}
	defer task.Close()
	c, err := task.Config()
	if err != nil {
		return result, err
	}
	err = task.Enter(ctx, c, func(layout confine.Layout) error {
		failure, err := task.SetUp(ctx, c, layout)
		if err != nil {
			return err
		}
		if failure != nil { // the command may be the one that mends it
			task.Report().Notice("setup failed; its log is " + failure.Log)
		}
		dir, err := p.subdirectory(layout.Dir, task.Objects(), task.Record().Tree)
		if err != nil {
			return err
		}
		box, err := c.Policy().Sandbox(layout)
		if err != nil {
			return err
		}
		result, err = launch.Run(ctx, box, o.command(c, dir, "agent"))
		return err
	})
	return result, err
}

// RunOptions describe a command in a snapshot of the checkout.
type RunOptions struct {
	ExecOptions
	// Apply carries the command's changes back, if it succeeds. Approve allows those to protected paths.
	Apply, Approve bool
}

// Run runs a command, after setup, in a copy of the checkout as it stands, or of
// the task that the project was opened in.
func (p *Project) Run(ctx context.Context, o RunOptions) (confine.Result, error) {
	op, err := p.begin()
	if err != nil {
		return confine.Result{}, err
	}
	if p.currentTask != "" {
		return p.runInTask(ctx, op, o)
	}
	c, err := op.settings.Load(op.repo)
	if err != nil {
		return confine.Result{}, err
	}
	dir, err := op.gates.ForCheckout(ctx)
	if err != nil {
		return confine.Result{}, err
	}
	defer dir.Close()
	subject, _, err := dir.FilesSubject(ctx)
	if err != nil {
		return confine.Result{}, err
	}
	return p.runIn(ctx, dir, c, subject, o)
}

func (p *Project) runInTask(ctx context.Context, op *operation, o RunOptions) (confine.Result, error) {
	name := p.currentTask
	if o.Apply {
		return confine.Result{}, problem.Usage("--apply is for your checkout, and this is task "+name, "change its files with `taskr exec "+name+" -- CMD`")
	}
	task, err := op.tasks.Open(ctx, name)
	if err != nil {
		return confine.Result{}, err
	}
	defer task.Close()
	c, err := task.Config()
	if err != nil {
		return confine.Result{}, err
	}
	subject, err := filesSubject(ctx, task)
	if err != nil {
		return confine.Result{}, err
	}
	dir := op.gates.ForTask(task.Dir(), task.Objects(), op.state.TaskRuns(name, task.Record().Created))
	defer dir.Close()
	return p.runIn(ctx, dir, c, subject, o)
}

func (p *Project) runIn(ctx context.Context, dir *gatedir.Dir, c *config.Config, subject gatedir.Subject, o RunOptions) (confine.Result, error) {
	subdirectory, err := p.subdirectory(dir.Original(), dir.Objects(), subject.Tree)
	if err != nil {
		return confine.Result{}, err
	}
	return dir.Run(ctx, c, subject, gatedir.RunOptions{Command: o.command(c, subdirectory, "gate"), Apply: o.Apply, Approve: o.Approve})
}
