package cli

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task"
)

type execFlags struct {
	publish    []string
	noServices bool
}

func (f *execFlags) register(c *cobra.Command) {
	c.Flags().StringArrayVar(&f.publish, "publish", nil, "make `[HOSTPORT:]PORT` reachable on the host's loopback")
	c.Flags().BoolVar(&f.noServices, "no-services", false, "do not start the services")
}

func parsePort(text string) (confine.Port, error) {
	host, inside, mapped := strings.Cut(text, ":")
	if !mapped {
		inside = host
	}
	outer, _ := strconv.Atoi(host)
	inner, _ := strconv.Atoi(inside)
	if min(outer, inner) < 1 || max(outer, inner) > 65535 {
		return confine.Port{}, &usageError{"cannot publish " + strconv.Quote(text), "give PORT or HOSTPORT:PORT, from 1 to 65535"}
	}
	return confine.Port{Host: outer, Sandbox: inner}, nil
}

// pass runs a command with this process's streams, and exits as it did.
func (a *app) pass(f execFlags, args []string, run func(task.ExecOptions) (confine.Result, error)) error {
	if a.json {
		return &usageError{"stdout is the command's own, so it cannot be JSON", "leave out --json"}
	}
	o := task.ExecOptions{Args: args, Stdin: a.Stdin, Terminal: a.atTerminal(), Signals: a.relay, NoServices: f.noServices}
	for _, text := range f.publish {
		port, err := parsePort(text)
		if err != nil {
			return err
		}
		o.Publish = append(o.Publish, port)
		a.Err.Linef("publishing port %d at http://127.0.0.1:%d", port.Sandbox, port.Host)
	}
	// Bytes pass unchanged to a pipe or a file, and to a terminal only through a pty.
	var filters []io.Closer
	open := func(stream *ui.Stream, file *os.File) io.Writer {
		if o.Terminal || !stream.Terminal && !a.Actions {
			return file
		}
		filter := stream.Captured("")
		filters = append(filters, filter)
		return filter
	}
	o.Stdout, o.Stderr = open(a.Out, a.Stdout), open(a.Err, a.Stderr)
	result, err := run(o)
	for _, filter := range filters {
		filter.Close()
	}
	if result.ExitCode != 0 {
		a.Err.Denials(result.Denials)
	}
	if _, ok := errors.AsType[*confine.ProgramError](err); ok {
		if a.complain(err); errors.Is(err, fs.ErrNotExist) {
			return exit(127)
		}
		return exit(126)
	}
	return cmp.Or[error](err, exit(result.ExitCode))
}

func (a *app) exec() *cobra.Command {
	var f execFlags
	c := &cobra.Command{
		Use:   "exec NAME [flags] -- CMD...",
		Short: "Run a command confined in a task, with no gates",
		Long: `Exec runs a command in a task's worktree under the agent's policy, also beside a
running agent, and exits with the command's status.`,
		Example: "  taskr exec fix-login --publish 5173 -- npm run dev",
		Args:    cobra.MatchAll(nameAndCommand, cobra.MinimumNArgs(2)), ValidArgsFunction: a.taskNames(),
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, args []string) error {
			return a.pass(f, args[1:], func(o task.ExecOptions) (confine.Result, error) { return p.Exec(c.Context(), args[0], o) })
		}),
	}
	f.register(c)
	return c
}

func (a *app) shell() *cobra.Command {
	var f execFlags
	c := &cobra.Command{
		Use: "shell NAME", Short: "Open a confined shell in a task",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.taskNames(),
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, args []string) error {
			return a.pass(f, []string{cmp.Or(a.env("SHELL"), "sh")}, func(o task.ExecOptions) (confine.Result, error) {
				return p.Exec(c.Context(), args[0], o)
			})
		}),
	}
	f.register(c)
	return c
}

func (a *app) run() *cobra.Command {
	var f execFlags
	var o task.RunOptions
	c := &cobra.Command{
		Use:   "run [flags] -- CMD...",
		Short: "Run a command confined in a snapshot of this checkout",
		Long: `Run copies the checkout as it stands, runs setup if it is due, and then the command.
The checkout is not written, unless --apply carries the command's changes back.`,
		Example: "  taskr run -- go test -run TestLogin ./...\n  taskr run --apply -- gofmt -w .",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, args []string) error {
			return a.pass(f, args, func(exec task.ExecOptions) (confine.Result, error) {
				o.ExecOptions = exec
				return p.Run(c.Context(), o)
			})
		}),
	}
	f.register(c)
	c.Flags().SetInterspersed(false)
	c.Flags().BoolVar(&o.Apply, "apply", false, "bring the changes back, for files that you have not changed meanwhile")
	c.Flags().BoolVar(&o.Approve, "approve", false, "with --apply, allow changes to protected paths")
	return c
}
