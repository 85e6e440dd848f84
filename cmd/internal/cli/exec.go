package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task"
)

func newExecCommand(a *app) *cobra.Command {
	var shared execFlags
	cmd := &cobra.Command{
		Use:   "exec [NAME] [flags] -- CMD...",
		Short: "Run a command confined in a task, with no gates",
		Long: `Exec runs a command in a task's worktree, with the task's grants, and exits with the
command's status. It also works while the agent is running.`,
		Example:           "  taskr exec fix-login --publish 5173 -- npm run dev",
		Args:              nameAndCommand,
		ValidArgsFunction: a.completeTasks(),
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, args []string) error {
			name, command, err := nameBeforeDash(cmd, project, args)
			if err != nil {
				return err
			}
			if len(command) == 0 {
				return usage("the command after -- is missing", usageHint(cmd))
			}
			return a.runAttached(shared, command, func(options task.ExecOptions) (confine.Result, error) {
				return project.Exec(cmd.Context(), name, options)
			})
		}),
	}
	shared.addTo(cmd)
	return cmd
}

func newShellCommand(a *app) *cobra.Command {
	var shared execFlags
	cmd := &cobra.Command{
		Use:               "shell [NAME]",
		Short:             "Open a confined shell in a task",
		Args:              arguments("[NAME]"),
		ValidArgsFunction: a.completeTasks(),
		RunE: a.onTasks(func(cmd *cobra.Command, project *task.Project, names []string) error {
			shell := cmp.Or(a.process.getenv("SHELL"), "sh")
			return a.runAttached(shared, []string{shell}, func(options task.ExecOptions) (confine.Result, error) {
				return project.Exec(cmd.Context(), names[0], options)
			})
		}),
	}
	shared.addTo(cmd)
	return cmd
}

// execFlags are the flags that exec, shell and run share.
type execFlags struct {
	publish    []string
	noServices bool
	// keepsTerminal leaves the keyboard and the signals with taskr, so that Ctrl-C ends a watch and not one run.
	keepsTerminal bool
}

func (f *execFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.publish, "publish", nil, "make `[HOSTPORT:]PORT` reachable on the host's loopback")
	cmd.Flags().BoolVar(&f.noServices, "no-services", false, "do not start the services")
}

// An execFunc runs a confined command, in a task or in a snapshot.
type execFunc func(task.ExecOptions) (confine.Result, error)

// runAttached gives a confined command this process's streams and signals, and exits as it did.
func (a *app) runAttached(flags execFlags, command []string, run execFunc) error {
	if a.flags.json {
		return usage("stdout is the command's own, so it cannot be JSON", "leave out --json")
	}
	options := task.ExecOptions{
		Args:       command,
		Stdin:      a.process.Stdin,
		Stdout:     a.process.Stdout,
		Stderr:     a.process.Stderr,
		Terminal:   a.canLendTerminal(),
		Signals:    a.signals,
		NoServices: flags.noServices,
	}
	if flags.keepsTerminal {
		options.Stdin = nil
		options.Terminal = false
		options.Signals = nil
	}
	for _, text := range flags.publish {
		port, err := parsePublish(text)
		if err != nil {
			return err
		}
		options.Publish = append(options.Publish, port)
		a.printer.Err.Linef("publishing port %d at http://127.0.0.1:%d", port.Sandbox, port.Host)
	}

	result, err := a.runEscaped(options, run)
	if result.ExitCode != 0 {
		a.printer.Err.Denials(result.Denials)
	}
	if result.Overrun.Limit != "" {
		a.printer.Error("the command hit "+result.Overrun.String(), "")
	}
	_, didNotStart := errors.AsType[*confine.ProgramError](err)
	switch {
	case didNotStart:
		a.printError(err)
		if errors.Is(err, fs.ErrNotExist) {
			return silentExit(exitNotFound)
		}
		return silentExit(exitCannotExecute)
	case err != nil:
		return err
	case result.ExitCode != 0:
		return silentExit(result.ExitCode)
	default:
		return nil
	}
}

// runEscaped cleans the command's output on its way to a terminal or a CI log.
// Output to a pipe or a file passes unchanged, and so does that of an
// interactive command, which has a pseudo-terminal of its own.
func (a *app) runEscaped(options task.ExecOptions, run execFunc) (confine.Result, error) {
	if options.Terminal {
		return run(options)
	}
	if a.printer.Err.NeedsEscaping() {
		stderr := a.printer.Err.OutputWriter("")
		defer stderr.Close()
		options.Stderr = stderr
	}
	if a.printer.Out.NeedsEscaping() {
		stdout := a.printer.Out.OutputWriter("")
		defer stdout.Close()
		options.Stdout = stdout
	}
	return run(options)
}

// parsePublish reads PORT or HOSTPORT:PORT.
func parsePublish(text string) (confine.Port, error) {
	hostText, sandboxText, hasBoth := strings.Cut(text, ":")
	if !hasBoth {
		sandboxText = hostText
	}
	host, hostOK := parsePort(hostText)
	sandbox, sandboxOK := parsePort(sandboxText)
	if !hostOK || !sandboxOK {
		return confine.Port{}, usage(fmt.Sprintf("cannot publish %q", text), "give PORT or HOSTPORT:PORT, from 1 to 65535")
	}
	return confine.Port{Host: host, Sandbox: sandbox}, nil
}

func parsePort(text string) (port int, ok bool) {
	port, err := strconv.Atoi(text)
	return port, err == nil && port >= 1 && port <= 65535
}
