package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/task"
)

func fixed(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func completeWith(c *cobra.Command, flag string, complete cobra.CompletionFunc) {
	_ = c.RegisterFlagCompletionFunc(flag, complete)
}

func (a *app) completing(names func(*task.Project) ([]string, error)) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		var words []string
		if p, err := task.Open(task.Options{Dir: ".", Environ: a.Environ}); err == nil {
			words, _ = names(p)
		}
		return slices.DeleteFunc(words, func(word string) bool { return slices.Contains(args, word) }), cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) taskNames() cobra.CompletionFunc {
	return a.completing(func(p *task.Project) (names []string, err error) {
		all, err := p.List()
		for _, s := range all {
			names = append(names, s.Name)
		}
		return names, err
	})
}

func agentNames() cobra.CompletionFunc { return fixed("claude", "codex", "gemini", "opencode") }
