package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/gate"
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
	return a.completeDefinitions(gate.AsGate)
}

// completeCommands offers the commands of the settings, and after the first word files.
func (a *app) completeCommands() cobra.CompletionFunc {
	return func(cmd *cobra.Command, typed []string, begun string) ([]string, cobra.ShellCompDirective) {
		if len(typed) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return a.completeDefinitions(gate.AsCommand)(cmd, typed, begun)
	}
}

func (a *app) completeDefinitions(role gate.Role) cobra.CompletionFunc {
	return a.completeFromProject(func(project *task.Project) ([]string, error) {
		definitions, err := project.Definitions()
		var names []string
		for _, g := range definitions {
			switch {
			case g.Role != role:
			case g.Description == "":
				names = append(names, g.Name)
			default:
				names = append(names, cobra.CompletionWithDesc(g.Name, ui.NewDefinition(g).Summary()))
			}
		}
		return names, err
	})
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
		names = slices.DeleteFunc(names, func(completion string) bool {
			name, _, _ := strings.Cut(completion, "\t") // a description may follow
			return slices.Contains(typed, name)
		})
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
