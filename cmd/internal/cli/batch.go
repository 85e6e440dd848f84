package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

type batchCommand struct {
	app     *app
	options task.BatchOptions
	shard   string
	merge   bool
	detach  bool
}

func newBatchCommand(a *app) *cobra.Command {
	c := &batchCommand{app: a}
	cmd := &cobra.Command{
		Use:   "batch FILE",
		Short: "Run a file of tasks, several at once",
		Long: `FILE holds [[task]] tables with name, prompt or run, and optionally agent, model, base,
after and attempts. All of it is checked before anything starts. If you run a batch again, it
skips the tasks that have passed and resumes the rest.`,
		Args: arguments("FILE"),
		RunE: a.inProject(c.run),
	}
	flags := cmd.Flags()
	flags.IntVarP(&c.options.Jobs, "jobs", "j", 0, "tasks to run at once")
	flags.StringVar(&c.shard, "shard", "", "run only the part `I/N` of the file")
	flags.BoolVar(&c.merge, "merge", false, "land the tasks that pass")
	flags.DurationVar(&c.options.Timeout, "timeout", 0, "limit for each run of an agent")
	flags.DurationVar(&c.options.IdleTimeout, "idle-timeout", 0, "interrupt an agent once it has printed nothing for this long")
	flags.BoolVarP(&c.detach, "detach", "d", false, "run in the background")
	flags.DurationVar(&c.options.Pause, "pause", 0, "first wait after a rate limit (default 30s)")
	return cmd
}

func (c *batchCommand) run(cmd *cobra.Command, project *task.Project, args []string) error {
	a := c.app
	ctx := cmd.Context()
	options, err := c.checkedOptions()
	if err != nil {
		return err
	}

	options.Timeout = liftIfZero(cmd, "timeout", options.Timeout)
	options.IdleTimeout = liftIfZero(cmd, "idle-timeout", options.IdleTimeout)
	if c.detach && !a.isDetachedChild() {
		return c.runInBackground(ctx, project)
	}

	giveWay()
	batch, err := project.QueueBatch(args[0], options)
	if err != nil {
		return err
	}
	defer batch.Close()
	a.releaseParent(exitOK, strings.Join(batch.Names(), "\n"))
	a.progress.Fleet = true
	stopProgress := a.progress.Start()
	statuses, err := batch.Run(ctx)
	stopProgress()
	if err != nil {
		return err
	}

	outcome := exitForTasks(statuses...)
	if c.merge && ctx.Err() == nil {
		if err := c.landPassed(ctx, project, statuses); err != nil {
			outcome = err
		}
	}
	if err := printResult(a, statuses, a.printer.Tasks); err != nil {
		return err
	}
	return outcome
}

func (c *batchCommand) runInBackground(ctx context.Context, project *task.Project) error {
	a := c.app
	word, err := a.startDetachedChild()
	if err != nil {
		return err
	}
	statuses, err := project.ListContext(ctx)
	if err != nil {
		return err
	}
	names := strings.Split(word, "\n")
	statuses = slices.DeleteFunc(statuses, func(status task.Status) bool { return !slices.Contains(names, status.Name) })
	return printResult(a, statuses, func(statuses []task.Status) {
		a.printer.Out.Linef("the batch of %s runs in the background", ui.Plural(len(statuses), "task"))
		a.printer.Out.Next("taskr ui, or taskr wait")
	})
}

func (c *batchCommand) checkedOptions() (task.BatchOptions, error) {
	if c.options.Timeout < 0 || c.options.IdleTimeout < 0 {
		return c.options, usage("--timeout and --idle-timeout must be positive", "leave the flag out for the default")
	}
	outOfRange := usage("--shard or --jobs is out of range", "give a shard such as 1/4, counted from 1, and at least one job")
	options := c.options
	if options.Jobs < 0 {
		return options, outOfRange
	}
	if c.shard == "" {
		return options, nil
	}

	indexText, totalText, _ := strings.Cut(c.shard, "/")
	index, indexErr := strconv.Atoi(indexText)
	total, totalErr := strconv.Atoi(totalText)
	if indexErr != nil || totalErr != nil || index < 1 || index > total {
		return options, outOfRange
	}
	options.Shard = index
	options.Shards = total
	return options, nil
}

// landPassed merges the tasks that passed, and brings statuses up to date in place.
func (c *batchCommand) landPassed(ctx context.Context, project *task.Project, statuses []task.Status) error {
	var passed []string
	for _, status := range statuses {
		if status.State == task.Passed {
			passed = append(passed, status.Name)
		}
	}
	if len(passed) == 0 {
		return nil
	}

	progress := c.app.progress
	progress.Fleet = false
	progress.Reset()
	stopProgress := progress.Start()
	landings, mergeErr := project.Merge(ctx, passed, task.MergeOptions{})
	stopProgress()

	for i := range statuses {
		// A task that could not even be created has only the status that the batch gave it.
		if current, err := project.Show(statuses[i].Name); err == nil {
			statuses[i] = current
		}
	}
	if err := c.app.explainLandings(landings); err != nil {
		return err
	}
	return mergeErr
}
