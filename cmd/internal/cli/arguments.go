package cli

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

// argumentError puts one of cobra's errors in plain words.
func argumentError(cmd *cobra.Command, err error) error {
	text := err.Error()
	hint := usageHint(cmd)
	if _, given, isClash := strings.Cut(text, "none of the others can be; ["); isClash {
		given, _, _ = strings.Cut(given, "]")
		text = "--" + strings.ReplaceAll(given, " ", " and --") + " cannot be given together"
	}
	if cmd.Name() == "send" && strings.Contains(text, " flag") {
		hint = "put -- before a message that begins with a dash\n" + hint
	}
	return usage(text, hint)
}

// liftIfZero makes a timeout that the user has set to 0 outrank the settings.
func liftIfZero(cmd *cobra.Command, flag string, timeout time.Duration) time.Duration {
	if timeout == 0 && cmd.Flags().Changed(flag) {
		return math.MaxInt64
	}
	return timeout
}

// usageHint shows how a command is called.
func usageHint(cmd *cobra.Command) string {
	help := fmt.Sprintf("see `%s --help`", cmd.CommandPath())
	if !cmd.HasParent() {
		return help
	}
	return "usage: " + cmd.UseLine() + "\n" + help
}

// arguments accepts the ones that are named, of which those in brackets may be left out. The last may end in "...".
func arguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		var required []string
		for _, name := range names {
			if !strings.HasPrefix(name, "[") {
				required = append(required, strings.TrimSuffix(name, "..."))
			}
		}
		takesMany := len(names) > 0 && strings.Contains(names[len(names)-1], "...")
		switch {
		case len(args) < len(required):
			return errors.New(required[len(args)] + " is missing")
		case len(args) > len(names) && !takesMany:
			return fmt.Errorf("unexpected argument %s", ui.ShellQuote(args[len(names)]))
		}
		return nil
	}
}

// splitAtDash returns the arguments before and after "--".
func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

// nameAndCommand accepts [NAME] [-- CMD...].
func nameAndCommand(cmd *cobra.Command, args []string) error {
	names, command := splitAtDash(cmd, args)
	switch {
	case len(names) > 1:
		return errors.New("give one name, and put a command after --")
	case cmd.ArgsLenAtDash() >= 0 && len(command) == 0:
		return errors.New("the command after -- is missing")
	}
	return nil
}

// A taskFunc is the body of a command that works on some tasks, of which there is at least one.
type taskFunc func(cmd *cobra.Command, project *task.Project, names []string) error

// onTasks is [app.inProject] for a command whose arguments are names. In a task's directory they may be left out.
func (a *app) onTasks(run taskFunc) func(*cobra.Command, []string) error {
	return a.inProject(func(cmd *cobra.Command, project *task.Project, args []string) error {
		names, err := namesOrCurrent(cmd, project, args)
		if err != nil {
			return err
		}
		return run(cmd, project, names)
	})
}

func namesOrCurrent(cmd *cobra.Command, project *task.Project, names []string) ([]string, error) {
	switch {
	case len(names) > 0:
		return names, nil
	case project.CurrentTask() == "":
		return nil, missingName(cmd)
	}
	return []string{project.CurrentTask()}, nil
}

func missingName(cmd *cobra.Command) error {
	return usage("the task's name is missing", usageHint(cmd))
}

// nameBeforeDash is [namesOrCurrent] for the arguments that [nameAndCommand] accepts.
func nameBeforeDash(cmd *cobra.Command, project *task.Project, args []string) (name string, more []string, err error) {
	names, more := splitAtDash(cmd, args)
	names, err = namesOrCurrent(cmd, project, names)
	if err != nil {
		return "", nil, err
	}
	return names[0], more, nil
}
