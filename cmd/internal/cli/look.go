package cli

import (
	"context"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task"
)

// tick waits, and reports false once ctx has ended.
func tick(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (a *app) list() *cobra.Command {
	var watch bool
	c := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the tasks", Args: cobra.NoArgs,
		Long: "BEHIND counts the commits that a task's target has gained since its base.",
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, _ []string) error {
			if watch {
				return a.watchList(c.Context(), p)
			}
			all, err := p.List()
			if err != nil {
				return err
			}
			return a.tasks(all)
		}),
	}
	c.Flags().BoolVarP(&watch, "watch", "w", false, "keep the list up to date")
	return c
}

func (a *app) tasks(all []task.Status) error {
	return present(a, all, func(all []task.Status) { a.Out.Line(a.Out.Tasks(all)) })
}

func (a *app) watchList(ctx context.Context, p *task.Project) error {
	var table atomic.Pointer[string]
	table.Store(new(string))
	inPlace := a.Live() && a.Out.Terminal && !a.json
	if inPlace {
		defer a.Show(func() string { return *table.Load() })()
	}
	var last []task.Status
	same := func(x, y task.Status) bool {
		return x.Name == y.Name && x.State == y.State && x.Head == y.Head && x.Behind == y.Behind
	}
	for going := true; going; going = tick(ctx, 500*time.Millisecond) {
		all, err := p.List()
		if table.Store(new(a.Err.Tasks(all))); err == nil && !inPlace && (last == nil || !slices.EqualFunc(all, last, same)) {
			err = a.tasks(all)
		}
		if last = all; err != nil {
			return err
		}
	}
	return nil
}

// aboutTask makes a command that presents one task's status.
func (a *app) aboutTask(use, short string, get func(*task.Project, string) (task.Status, error), forPeople func(task.Status)) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: a.taskNames(),
		RunE: a.inProject(func(_ *cobra.Command, p *task.Project, args []string) error {
			status, err := get(p, args[0])
			if err != nil {
				return err
			}
			return present(a, status, forPeople)
		}),
	}
}

func (a *app) show() *cobra.Command {
	return a.aboutTask("show NAME", "Show a task: its gates, denials and protected paths", (*task.Project).Show, func(s task.Status) {
		a.Details(s)
		a.Status(s)
	})
}

func (a *app) path() *cobra.Command {
	return a.aboutTask("path NAME", "Print a task's worktree", (*task.Project).Show, func(s task.Status) { a.Out.Line(s.Worktree) })
}

func (a *app) logs() *cobra.Command {
	var follow bool
	var gateName string
	c := &cobra.Command{
		Use: "logs NAME", Short: "Print the output of a task's agent and gates",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.taskNames(),
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, args []string) error {
			if a.json {
				return &usageError{"logs are text", "`taskr show --json` gives their paths"}
			}
			status, err := p.Show(args[0])
			if err == nil && gateName == "" {
				status, err = a.agentLog(c.Context(), p, status, follow)
			}
			if err != nil {
				return err
			}
			results := slices.Clone(status.Gates)
			if status.Setup != nil {
				results = slices.Insert(results, 0, *status.Setup)
			}
			results = slices.DeleteFunc(results, func(r gate.Result) bool { return r.Log == "" || gateName != "" && r.Name != gateName })
			if len(results) == 0 && gateName != "" {
				return &usageError{"the task has no log of a gate " + ui.Word(gateName), "`taskr show` lists the gates that ran"}
			}
			for _, r := range results {
				if gateName == "" {
					a.Out.Line(a.Out.Paint(ui.Faint, "── "+r.Name+": "+string(r.Status)))
				}
				a.copyLog(r.Log, func() bool { return false })
			}
			return nil
		}),
	}
	c.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the task stops running")
	c.Flags().StringVar(&gateName, "gate", "", "print only the log of `GATE`")
	completeWith(c, "gate", a.completing((*task.Project).GateNames))
	return c
}

// agentLog prints the last attempt's log and, with follow, those after it.
func (a *app) agentLog(ctx context.Context, p *task.Project, status task.Status, follow bool) (_ task.Status, err error) {
	path := status.Log
	a.copyLog(path, func() bool {
		if !follow || status.State != task.Running || !tick(ctx, 100*time.Millisecond) {
			return false
		}
		status, err = p.Show(status.Name)
		return err == nil
	})
	return status, err
}

// copyLog copies a file, and what is added to it or replaces it for as long as more says.
func (a *app) copyLog(path string, more func() bool) {
	w := a.Out.Captured("")
	var file *os.File
	for going := true; going; going = more() {
		opened, _ := file.Stat()
		if current, err := os.Stat(path); err == nil && (opened == nil || !os.SameFile(opened, current)) {
			_, _ = io.Copy(w, file)
			file.Close()
			file, _ = os.Open(path)
		}
		_, _ = io.Copy(w, file)
	}
	file.Close()
	w.Close()
}
