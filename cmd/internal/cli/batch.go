package cli

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/task"
)

func (a *app) batch() *cobra.Command {
	var o task.BatchOptions
	var shard string
	var merge bool
	c := &cobra.Command{
		Use:   "batch FILE",
		Short: "Run a file of tasks, several at once",
		Long: `FILE holds [[task]] tables with name, prompt or run, and optionally agent, base and
attempts. It is checked whole before anything starts. Run again, a batch skips
what has passed and resumes the rest.`,
		Args: cobra.ExactArgs(1),
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, args []string) error {
			index, total, _ := strings.Cut(shard, "/")
			o.Shard, _ = strconv.Atoi(index)
			o.Shards, _ = strconv.Atoi(total)
			if shard != "" && (o.Shard < 1 || o.Shard > o.Shards) || o.Jobs < 0 {
				return &usageError{"--shard or --jobs is out of range", "give a shard such as 1/4, counted from 1, and at least one job"}
			}
			a.Fleet = true
			stop := a.Start()
			statuses, err := p.Batch(c.Context(), args[0], o)
			if stop(); err != nil {
				return err
			}
			var outcome error
			var passed []string
			for _, s := range statuses {
				if outcome = cmp.Or(outcome, concluded(s)); s.State == task.Passed {
					passed = append(passed, s.Name)
				}
			}
			if merge && len(passed) > 0 && c.Context().Err() == nil {
				outcome = cmp.Or(a.landBatch(c, p, passed, statuses), outcome)
			}
			return cmp.Or(a.tasks(statuses), outcome)
		}),
	}
	c.Flags().IntVarP(&o.Jobs, "jobs", "j", 0, "tasks to run at once")
	c.Flags().StringVar(&shard, "shard", "", "run only the part `I/N` of the file")
	c.Flags().BoolVar(&merge, "merge", false, "land the tasks that pass")
	c.Flags().DurationVar(&o.Timeout, "timeout", 0, "limit for each run of an agent")
	c.Flags().DurationVar(&o.Pause, "pause", 0, "first wait after a rate limit (default 30s)")
	return c
}

// landBatch merges the named tasks and brings their statuses up to date.
func (a *app) landBatch(c *cobra.Command, p *task.Project, names []string, statuses []task.Status) error {
	a.Fleet = false
	a.Forget()
	stop := a.Start()
	landings, err := p.Merge(c.Context(), names, task.MergeOptions{})
	stop()
	for i, s := range statuses {
		if now, err := p.Show(s.Name); err == nil {
			statuses[i] = now
		}
	}
	return cmp.Or(a.setAside(landings), err)
}
