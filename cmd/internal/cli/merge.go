package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/task"
)

type mergeCommand struct {
	app            *app
	options        task.MergeOptions
	paragraphs     []string
	messageFile    string
	rebase, passed bool
}

func newMergeCommand(a *app) *cobra.Command {
	c := &mergeCommand{app: a}
	cmd := &cobra.Command{
		Use:   "merge [NAME...]",
		Short: "Land tasks or local branches in order, if the merged tree passes",
		Long: `Merge computes the tree that the target would have with the task in it, and runs the
gates on that tree in a fresh checkout. Only if they pass does it move the target and
update the checkout that has it. A task that conflicts or fails is set aside, and the
rest go on.`,
		Example: `  taskr merge fix-login fix-parser
  taskr merge --passed --rebase --rm
  taskr merge fix-login --new-branch login --squash -m "Fix the login"`,
		ValidArgsFunction: a.completeTasks(),
		RunE:              a.inProject(c.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&c.options.Into, "into", "", "land on `BRANCH` instead of the task's target")
	flags.StringVar(&c.options.NewBranch, "new-branch", "", "put the result on a new `BRANCH` for a pull request, or add it to the task's own")
	flags.StringVar(&c.options.Strategy, "strategy", "", "`merge`, squash or rebase, instead of what the settings say")
	flags.BoolVar(&c.options.Squash, "squash", false, "land each as one commit")
	flags.BoolVar(&c.rebase, "rebase", false, "land the commits of each in a line")
	flags.StringArrayVarP(&c.paragraphs, "message", "m", nil, "the merge or squash commit's message; each `TEXT` is a paragraph")
	flags.StringVarP(&c.messageFile, "file", "F", "", "read that message, or the rest of it, from `FILE`, or from stdin with -")
	flags.BoolVar(&c.options.NoSign, "no-sign", false, "leave the commits unsigned, although your git signs")
	flags.BoolVar(&c.passed, "passed", false, "land every task that has passed")
	flags.BoolVar(&c.options.Together, "together", false, "gate them once, on top of each other, and bisect if that fails")
	flags.BoolVar(&c.options.Remove, "rm", false, "remove the tasks that have landed")
	flags.BoolVar(&c.options.Approve, "approve", false, "allow changes to protected paths")
	flags.BoolVarP(&c.options.DryRun, "dry-run", "n", false, "print what would land, run no gate and change nothing")
	cmd.MarkFlagsMutuallyExclusive("strategy", "squash", "rebase")
	completeFlag(cmd, "strategy", completeWords("merge", "squash", "rebase"))
	return cmd
}

func (c *mergeCommand) run(cmd *cobra.Command, project *task.Project, args []string) error {
	a := c.app
	options, err := c.checkedOptions(cmd)
	if err != nil {
		return err
	}
	var names []string
	switch {
	case c.passed && len(args) > 0:
		return usage("both --passed and a name are given", "leave one out")
	case c.passed:
		names, err = project.ReadyToLand(cmd.Context())
	default:
		names, err = namesOrCurrent(cmd, project, args)
	}
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return printResult(a, []task.Landing{}, func([]task.Landing) { a.printer.Out.Line("no task that has passed is left to land") })
	}
	return a.merge(cmd.Context(), project, names, options)
}

// checkedOptions also reads the message, if it is in a file.
func (c *mergeCommand) checkedOptions(cmd *cobra.Command) (task.MergeOptions, error) {
	options := c.options
	paragraphs := slices.DeleteFunc(c.paragraphs, func(text string) bool { return text == "" })
	options.Message = strings.Join(paragraphs, "\n\n")
	if c.rebase {
		options.Strategy = "rebase"
	}
	if !cmd.Flags().Changed("file") {
		return options, nil
	}
	text, err := readText("-F", c.messageFile, c.app.input)
	switch {
	case err != nil:
		return options, err
	case len(text) > task.MaxPrompt:
		return options, usage("the message is over the limit of 1 MiB", "shorten it")
	case strings.TrimSpace(text) == "":
		return options, usage("the message in "+c.messageFile+" is empty", "write one, or leave out -F")
	case !utf8.ValidString(text):
		return options, usage(c.messageFile+" is not UTF-8", "save it as UTF-8")
	}
	options.Message = strings.TrimSpace(options.Message + "\n\n" + text)
	return options, nil
}

func (a *app) merge(ctx context.Context, project *task.Project, names []string, options task.MergeOptions) error {
	stopProgress := a.progress.Start()
	landings, mergeErr := project.Merge(ctx, names, options)
	stopProgress()
	if landings == nil {
		return mergeErr
	}

	err := printResult(a, landings, func(landings []task.Landing) {
		if options.DryRun {
			a.printer.Plans(landings)
			return
		}
		a.printer.Landings(landings)
		if options.NewBranch != "" {
			a.printer.NewBranchSteps(options.NewBranch, project.PushRemote(options.NewBranch), landings, project.HasSigningKey())
		}
	})
	if err != nil {
		return err
	}
	if err := a.explainLandings(landings); err != nil {
		return err
	}
	return mergeErr
}

// explainLandings prints what is left to sign, and why each task that did not land was set aside.
// It returns the exit code of the first, unless a later one found that taskr cannot confine.
func (a *app) explainLandings(landings []task.Landing) error {
	a.printer.Err.HowToSign(landings)
	var outcome error
	for _, landing := range landings {
		if landing.Err == nil {
			continue
		}
		if !errors.Is(landing.Err, context.Canceled) || outcome == nil { // one Ctrl-C ends them all
			a.printError(landing.Err)
		}
		code := exitCode(landing.Err)
		if outcome == nil || code == exitCannotConfine {
			outcome = silentExit(code)
		}
	}
	return outcome
}

func newUndoCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "undo [NAME]",
		Short: "Take back the last landing, and give its task back",
		Long: `Undo moves a branch back to where it was before the last landing, or before the last of NAME.
Your uncommitted edits stay. If the branch has moved on since, it prints the git command
that reverts the landing.`,
		Args:              arguments("[NAME]"),
		ValidArgsFunction: a.completeTasks(),
		RunE: a.inProject(func(cmd *cobra.Command, project *task.Project, args []string) error {
			name := project.CurrentTask()
			if len(args) > 0 {
				name = args[0]
			}
			if len(args) > 0 && name == "" {
				return missingName(cmd)
			}
			undone, undoErr := project.Undo(cmd.Context(), name)
			if undone.Name == "" {
				return undoErr
			}
			return cmp.Or(printResult(a, undone, a.printer.Undone), undoErr)
		}),
	}
}
