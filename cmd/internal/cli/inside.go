package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskr-dev/taskr/task"
)

// restrictToSandbox leaves the commands below root only what they can do inside a task's sandbox.
func (a *app) restrictToSandbox(root *cobra.Command, sandbox task.Sandbox) {
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "version", "schema": // these need nothing but the program
		case "gate":
			cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.askForVerdict(cmd, sandbox, args) }
		default:
			refuseInSandbox(cmd, sandbox)
		}
	}
}

func refuseInSandbox(cmd *cobra.Command, sandbox task.Sandbox) {
	if cmd.RunE != nil {
		cmd.Args = cobra.ArbitraryArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return onlyOutside(cmd.CommandPath(), sandbox) }
	}
	for _, subcommand := range cmd.Commands() {
		refuseInSandbox(subcommand, sandbox)
	}
}

func onlyOutside(command string, sandbox task.Sandbox) error {
	problem := fmt.Sprintf("`%s` works only outside the sandbox, and this is that of task %s", command, sandbox.Task)
	return usage(problem, "run it in your checkout; in here, the agent can run `taskr gate [GATE...]`")
}

// askForVerdict is `taskr gate` inside a sandbox, where it takes only the names of gates.
func (a *app) askForVerdict(cmd *cobra.Command, sandbox task.Sandbox, gates []string) error {
	var refused []string
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "json" {
			refused = append(refused, "--"+flag.Name)
		}
	})
	if cmd.ArgsLenAtDash() > 0 {
		refused = append(refused, "GATE -- ARGS")
	}
	if len(refused) > 0 {
		return onlyOutside("taskr gate "+refused[0], sandbox)
	}

	sandbox.Waiting = func() { a.printer.Err.Faint("waiting for another `taskr gate` of this task to end") }
	verdict, err := sandbox.Gate(cmd.Context(), gates)
	if err != nil {
		return err
	}
	if err := printResult(a, verdict, a.printer.Verdict); err != nil {
		return err
	}
	if !verdict.Passed {
		return silentExit(exitFailed)
	}
	return nil
}
