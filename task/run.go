package task

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/gatedir"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/treefiles"
	"github.com/taskr-dev/taskr/task/internal/watch"
)

// RunOptions describe a command in a snapshot of the checkout.
type RunOptions struct {
	ExecOptions
	// Command, if set, names one under [commands]. Args are then its arguments.
	Command string
	// Apply carries the command's changes back, if it succeeds. Approve allows those to protected paths.
	Apply, Approve bool
}

// Run runs a command, after all that it needs, in a copy of the checkout as it
// stands, or of the task that the project was opened in.
func (p *Project) Run(ctx context.Context, o RunOptions) (result confine.Result, err error) {
	if err := p.checkRun(o); err != nil {
		return result, err
	}
	err = p.withSnapshot(ctx, p.currentTask, func(s snapshot) error {
		c, err := s.config()
		if err != nil {
			return err
		}
		options, err := p.runOptions(s, c, o)
		if err != nil {
			return err
		}
		result, err = s.dir.Run(ctx, c, s.subject, options)
		return err
	})
	return result, err
}

func (p *Project) checkRun(o RunOptions) error {
	if name := p.currentTask; name != "" && o.Apply {
		return problem.Usage("--apply is for your checkout, and this is task "+name, "change its files with `taskr exec "+name+" -- CMD`")
	}
	return nil
}

func (p *Project) runOptions(s snapshot, c *config.Config, o RunOptions) (gatedir.RunOptions, error) {
	options := gatedir.RunOptions{Apply: o.Apply, Approve: o.Approve}
	if o.Command == "" {
		subdirectory, err := p.subdirectory(s.dir.Original(), s.dir.Objects(), s.subject.Tree)
		options.Command = o.command(c, subdirectory, "gate")
		return options, err
	}
	definition, err := findCommand(c, o.Command)
	if err != nil {
		return options, err
	}
	options.Definition, err = definition.WithArgs(o.Args)
	options.Command = o.attach(options.Definition.Command(s.subject.Base.String()))
	return options, c.Locate(err)
}

func findCommand(c *config.Config, name string) (gate.Gate, error) {
	var names []string
	for _, command := range c.Gates().WithRole(gate.AsCommand) {
		if command.Name == name {
			return command, nil
		}
		names = append(names, command.Name)
	}
	hint := "define it under [commands." + name + "]"
	if len(names) > 0 {
		hint = "the commands are: " + strings.Join(names, ", ")
	}
	return gate.Gate{}, problem.Usage(fmt.Sprintf("unknown command %q", name), hint)
}

// WatchRun is [Project.Run] again whenever the files change, or those among the
// command's inputs, until ctx ends. A run that is out of date is ended, and not reported.
func (p *Project) WatchRun(ctx context.Context, o RunOptions, report func(confine.Result, error)) error {
	if err := p.checkRun(o); err != nil {
		return err
	}
	return watch.Loop{
		Look: func(ctx context.Context) (gitsafe.Hash, []string, error) {
			return p.look(ctx, p.currentTask, o.Command)
		},
		Act: func(ctx context.Context) {
			result, err := p.Run(ctx, o)
			if ctx.Err() == nil {
				report(result, err)
			}
		},
		Complain: func(err error) { report(confine.Result{}, err) },
	}.Run(ctx)
}

// look returns what a watcher compares, and the directories that it is to watch.
// That is the tree of a task or of the checkout, or else a digest of a command's inputs.
func (p *Project) look(ctx context.Context, task, command string) (state gitsafe.Hash, dirs []string, err error) {
	err = p.withSnapshot(ctx, task, func(s snapshot) error {
		state = s.subject.Tree
		dirs = s.dirs
		if command == "" {
			return nil
		}
		c, err := s.config()
		if err != nil {
			return err
		}
		definition, err := findCommand(c, command)
		if err != nil || len(definition.Inputs) == 0 {
			return err
		}
		state, err = digestInputs(treefiles.New(s.dir.Objects(), s.subject.Tree), definition)
		return c.Locate(err)
	})
	return state, dirs, err
}

// digestInputs covers the definition too, so that an edit of that counts as a change.
func digestInputs(listing treefiles.Listing, definition gate.Gate) (gitsafe.Hash, error) {
	files, links, err := listing.All()
	if err != nil {
		return gitsafe.Hash{}, err
	}
	if err := definition.CheckInputs(files, links); err != nil {
		return gitsafe.Hash{}, err
	}
	linked := definition.LinkedInputs(files, links)
	matched := slices.DeleteFunc(files, func(file gate.File) bool { return !definition.Reads(file.Path) })
	sum := sha256.Sum256(fmt.Append(nil, definition, matched, linked))
	return gitsafe.Hash(sum[:]), nil
}

// A snapshot is the files of a task or of the checkout at one moment, with the gate checkout for them.
type snapshot struct {
	dir     *gatedir.Dir
	subject gatedir.Subject
	// dirs are the directories that were read.
	dirs   []string
	config func() (*config.Config, error)
}

// withSnapshot calls use with a snapshot of the named task, or else of the checkout.
func (p *Project) withSnapshot(ctx context.Context, name string, use func(snapshot) error) error {
	op, err := p.begin()
	if err != nil {
		return err
	}
	if name == "" {
		return op.withCheckoutSnapshot(ctx, use)
	}
	task, err := op.tasks.Open(ctx, name)
	if err != nil {
		return err
	}
	defer task.Close()
	files, err := task.CurrentFiles(ctx)
	if err != nil {
		return err
	}
	subject := gatedir.TaskSubject(task.Record())
	subject.Tree = files.Tree
	dir := op.gates.ForTask(task.Dir(), task.Objects())
	defer dir.Close()
	return use(snapshot{dir: dir, subject: subject, dirs: files.Dirs, config: task.Config})
}

func (op *operation) withCheckoutSnapshot(ctx context.Context, use func(snapshot) error) error {
	dir, err := op.gates.ForCheckout(ctx)
	if err != nil {
		return err
	}
	defer dir.Close()
	subject, dirs, err := dir.FilesSubject(ctx)
	if err != nil {
		return err
	}
	load := func() (*config.Config, error) { return op.settings.Load(op.repo) }
	return use(snapshot{dir: dir, subject: subject, dirs: dirs, config: load})
}
