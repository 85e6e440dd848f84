package task

import (
	"context"
	"io"
	"os"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/launch"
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
	return o.attach(confine.Command{Args: o.Args, Dir: dir, Env: []string{"TASKR_PHASE=" + phase}, Services: c.Services()})
}

// attach connects a command to the caller.
func (o ExecOptions) attach(command confine.Command) confine.Command {
	command.Stdin = o.Stdin
	command.Stdout = o.Stdout
	command.Stderr = o.Stderr
	command.Terminal = o.Terminal
	command.Signals = o.Signals
	command.Publish = o.Publish
	if o.NoServices {
		command.Services = nil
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
