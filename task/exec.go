package task

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/taskr-dev/taskr/confine"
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
	t, c, err := p.openToRun(name)
	if err != nil {
		return result, err
	}
	defer t.close()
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
