package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task"
)

type runCommand struct {
	app     *app
	shared  execFlags
	options task.RunOptions
	watch   bool
}

func newRunCommand(a *app) *cobra.Command {
	c := &runCommand{app: a}
	cmd := &cobra.Command{
		Use:   "run [flags] {NAME [-- ARGS...] | -- CMD...}",
		Short: "Run a command confined in a snapshot of this checkout",
		Long: `Run copies your checkout as it stands, and runs there the command that taskr.toml has
under [commands.NAME], or any program. What that needs runs first, if it is due. Your
own files stay as they are, unless --apply brings the changes back.`,
		Example: `  taskr run serve --watch --publish 8080
  taskr run -- go test -run TestLogin ./...
  taskr run --apply -- gofmt -w .`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give a command that `taskr gate --list` shows, or a program after --")
			}
			return nil
		},
		ValidArgsFunction: a.completeCommands(),
		RunE:              c.run,
	}
	c.shared.addTo(cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(false) // flags after a program are its own, even without --
	flags.BoolVar(&c.options.Apply, "apply", false, "bring the changes back, for files that you have not changed meanwhile")
	flags.BoolVar(&c.options.Approve, "approve", false, "with --apply, allow changes to protected paths")
	flags.BoolVarP(&c.watch, "watch", "w", false, "start it again whenever files change")
	return cmd
}

func (c *runCommand) run(cmd *cobra.Command, args []string) error {
	a := c.app
	args, err := c.takeName(cmd, args)
	if err != nil {
		return err
	}
	if wantsHelp, _ := cmd.Flags().GetBool("help"); wantsHelp {
		return cmd.Help()
	}
	project, err := task.Open(a.taskOptions())
	if err != nil {
		return err
	}
	a.progress.Lines = true
	c.shared.keepsTerminal = c.watch
	return a.runAttached(c.shared, args, func(options task.ExecOptions) (confine.Result, error) {
		c.options.ExecOptions = options
		if c.watch {
			return confine.Result{}, project.WatchRun(cmd.Context(), c.options, c.printRound)
		}
		result, err := project.Run(cmd.Context(), c.options)
		_, didNotStart := errors.AsType[*confine.ProgramError](err)
		if didNotStart && c.options.Command == "" && cmd.ArgsLenAtDash() != 0 {
			a.progress.Event(task.Event{Notice: "taskr.toml has no command " + args[0] + "; `taskr gate --list` shows those that it has"})
		}
		return result, err
	})
}

// takeName finds out whether the first argument names a command of the
// settings. If so, it reads the flags behind that, and returns the command's arguments.
func (c *runCommand) takeName(cmd *cobra.Command, args []string) ([]string, error) {
	if cmd.ArgsLenAtDash() == 0 {
		return args, nil
	}
	options := c.app.taskOptions()
	options.Events = nil // the run itself gives the same notices
	project, err := task.Open(options)
	if err != nil {
		return nil, err
	}
	definitions, err := project.Definitions()
	if err != nil {
		return nil, err
	}
	name := args[0]
	index := slices.IndexFunc(definitions, func(g gate.Gate) bool { return g.Name == name })
	if index < 0 {
		return args, nil
	}
	if definitions[index].Role != gate.AsCommand {
		c.app.progress.Event(task.Event{Notice: fmt.Sprintf("this runs the program %s; for the gate, use `taskr gate %s`", name, name)})
		return args, nil
	}

	c.options.Command = name
	flags := cmd.Flags()
	flags.SetInterspersed(true)
	if err := flags.Parse(args[1:]); err != nil {
		return nil, usage(err.Error(), fmt.Sprintf("the command's own flags go after --, as in `taskr run %s -- -v`", name))
	}
	return flags.Args(), nil
}

// printRound says how one run under --watch has ended.
func (c *runCommand) printRound(result confine.Result, err error) {
	a := c.app
	a.printError(err)
	if result.ExitCode != 0 {
		a.printer.Err.Denials(result.Denials)
		a.printer.Err.Linef("exited with status %d", result.ExitCode)
	}
	a.printer.Err.Faint("watching for changes")
}
