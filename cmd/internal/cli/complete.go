package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/task"
)

// completeFlag says how a shell completes a flag's value.
func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // the flag is misspelled here, which any run of any command shows
	}
}

func completeWords(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func completeAgents() cobra.CompletionFunc {
	return completeWords("claude", "codex", "gemini", "opencode")
}

func (a *app) completeGates() cobra.CompletionFunc {
	return a.completeFromProject((*task.Project).GateNames)
}

func (a *app) completeTasks() cobra.CompletionFunc {
	return a.completeFromProject(func(project *task.Project) ([]string, error) {
		statuses, err := project.List()
		if err != nil {
			return nil, err
		}
		var names []string
		for _, status := range statuses {
			names = append(names, status.Name)
		}
		return names, nil
	})
}

// completeFromProject offers the names that list finds and that have not been
// typed yet. It asks no question, and after an error it offers nothing.
func (a *app) completeFromProject(list func(*task.Project) ([]string, error)) cobra.CompletionFunc {
	return func(_ *cobra.Command, typed []string, _ string) ([]string, cobra.ShellCompDirective) {
		project, err := task.Open(task.Options{Dir: ".", Environ: a.process.Environ})
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		names, err := list(project)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(typed, name) })
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
