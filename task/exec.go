package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/protect"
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

// ending keeps the last of what is written to it.
type ending struct {
	mu   sync.Mutex
	text []byte
}

func (e *ending) Write(p []byte) (int, error) {
	const keep = 32 << 10
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.text = append(e.text, p...); len(e.text) > 2*keep {
		e.text = append(e.text[:0], e.text[len(e.text)-keep:]...)
	}
	return len(p), nil
}

func (o ExecOptions) run(ctx context.Context, c *config, box *confine.Sandbox, dir, phase string) (confine.Result, error) {
	var end ending
	watch := func(w io.Writer) io.Writer {
		if w == nil {
			return &end
		}
		return io.MultiWriter(w, &end)
	}
	command := confine.Command{
		Args: o.Args, Dir: dir, Env: []string{"TASKR_PHASE=" + phase}, Stdin: o.Stdin, Terminal: o.Terminal, Signals: o.Signals, Publish: o.Publish,
	}
	if command.Stdout, command.Stderr = watch(o.Stdout), watch(o.Stderr); o.Stdout == o.Stderr {
		command.Stderr = command.Stdout
	}
	if !o.NoServices {
		command.Services = c.Served
	}
	result, err := box.Run(ctx, command)
	if result.ExitCode != 0 {
		result.Denials = append(result.Denials, box.Explain(string(end.text))...)
	}
	return result, err
}

// subdirectory returns where below root the project was opened, if the tree has that directory.
func (p *Project) subdirectory(root string, has func(string) bool) string {
	dir, _ := filepath.Abs(p.options.Dir)
	if rest, ok := strings.CutPrefix(withoutLinks(dir), root+"/"); ok && has(rest) {
		return rest
	}
	return ""
}

// Exec runs a command in a task's worktree as the agent would, but without its
// state and model. It may run beside the agent.
func (p *Project) Exec(ctx context.Context, name string, o ExecOptions) (result confine.Result, err error) {
	t, err := p.open(name)
	if err != nil {
		return result, err
	}
	defer t.close()
	c, err := p.config(t.origin)
	if err != nil {
		return result, err
	}
	err = t.inside(c, func(layout confine.Layout) error {
		failed, err := t.setUp(ctx, c, layout)
		if err != nil {
			return err
		}
		if failed != nil { // the command may be the one that mends it
			t.say("setup failed; its log is " + failed.Log)
		}
		box, err := c.policy.Sandbox(layout)
		if err == nil {
			result, err = o.run(ctx, c, box, p.subdirectory(layout.Dir, in(t.store, t.Tree)), "agent")
		}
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

// Run runs a command, after setup, in a copy of the checkout as it stands.
// In a task's worktree it is Exec.
func (p *Project) Run(ctx context.Context, o RunOptions) (result confine.Result, err error) {
	if p.inside != "" {
		return p.Exec(ctx, p.inside, o.ExecOptions)
	}
	c, err := p.config(p.repo)
	if err != nil {
		return result, err
	}
	s, release, err := p.freeRunSite(c)
	if err != nil {
		return result, err
	}
	defer release()
	if err := s.holdCheckout(ctx, false); err != nil {
		return result, err
	}
	box, failed, err := gate.Prepare(ctx, s.request(c.Plan))
	if err != nil {
		return result, c.Locate(err)
	}
	if failed != nil {
		return result, failure("setup failed:\n"+gate.Tail(failed.Log, 4<<10), "its log is "+failed.Log)
	}
	result, err = o.run(ctx, c, box, p.subdirectory(p.repo.Root, in(s.store, s.tree)), "gate")
	if err != nil || !o.Apply {
		return result, err
	}
	if result.ExitCode != 0 {
		p.notice("")("the command failed, so nothing is applied")
		return result, nil
	}
	return result, s.apply(o.Approve)
}

// freeRunSite takes a site that no other run has, since one may be a server that never ends.
func (p *Project) freeRunSite(c *config) (*site, func(), error) {
	for i := 0; ; i++ {
		path := fmt.Sprint(p.checkoutSite(), ".run", i)
		release, err := p.locks.Try("site " + path)
		if errors.Is(err, lock.ErrHeld) {
			continue
		} else if err != nil {
			return nil, nil, err
		}
		s, err := p.newSite(c, path, p.checkoutSite()+"/objects")
		if err != nil {
			release()
			return nil, nil, err
		}
		return s, func() { s.close(); release() }, nil
	}
}

func (s *site) apply(approve bool) error {
	tree, err := s.worktree().Snapshot(s.tree)
	if err != nil {
		return err
	}
	changes, err := s.store.Diff(s.tree, tree)
	if err != nil {
		return err
	}
	if paths := protect.Paths(s.store, tree, changes, protectPatterns(s.repo, s.config)); len(paths) > 0 && !approve {
		return refusal("nothing is applied: the command changed protected paths: "+strings.Join(paths, ", "), "look at them in "+s.path+"/work, then run it again with --approve")
	}
	skipped, err := s.checkoutDir().Apply(s.tree, tree)
	if err != nil {
		return err
	}
	s.notice("")(fmt.Sprintf("applied %d of %d changed files", len(changes)-len(skipped), len(changes)))
	if len(skipped) > 0 {
		return refusal("you changed these meanwhile, so they are left as they are: "+strings.Join(skipped, ", "), "run the command again")
	}
	return nil
}
