package cli

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task"
)

func newTrustCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "trust",
		Short: "Accept the grants in taskr.toml",
		Long: `Trust accepts [sandbox] and [agents] exactly as they are now. After a change to either,
taskr asks again. Gates need no trust, since they run confined.`,
		Args: arguments(),
		RunE: a.inProject(func(_ *cobra.Command, project *task.Project, _ []string) error {
			grants, err := project.Trust()
			if err != nil {
				return err
			}
			if len(grants) == 0 && !a.flags.json {
				a.printer.Out.Line("there are no grants to accept")
			}
			return a.printList("accepted", grants)
		}),
	}
}

// grantFlags are the flags of allow. Each is named for the kind of grant that it adds.
var grantFlags = []struct {
	kind   string
	help   string
	isPath bool
}{
	{kind: "read", help: "let `PATH` be read", isPath: true},
	{kind: "write", help: "let `PATH` be written", isPath: true},
	{kind: "network", help: "let `HOST[:PORT]` be reached"},
	{kind: "env", help: "pass the variable `NAME` through"},
}

func newAllowCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "allow",
		Short: "Add a grant to taskr.toml",
		Example: `  taskr allow --network pkgs.example.com
  taskr allow --read ~/sdk --env DATABASE_URL`,
		Args: arguments(),
		RunE: a.inProject(a.allow),
	}
	var names []string
	for _, flag := range grantFlags {
		cmd.Flags().StringArray(flag.kind, nil, flag.help)
		names = append(names, flag.kind)
	}
	cmd.MarkFlagsOneRequired(names...)
	return cmd
}

func (a *app) allow(cmd *cobra.Command, project *task.Project, _ []string) error {
	grants, err := grantsFromFlags(cmd)
	if err != nil {
		return err
	}
	if err := project.Allow(grants); err != nil {
		return err
	}
	return printResult(a, grants, func(grants []confine.Grant) {
		for _, grant := range grants {
			a.printer.Out.Linef("allowed %s %s", grant.Kind, ui.Escape(grant.Value))
		}
	})
}

func grantsFromFlags(cmd *cobra.Command) ([]confine.Grant, error) {
	var grants []confine.Grant
	for _, flag := range grantFlags {
		values, err := cmd.Flags().GetStringArray(flag.kind)
		if err != nil {
			return nil, fmt.Errorf("read --%s: %w", flag.kind, err)
		}
		for _, value := range values {
			if flag.isPath {
				value, err = pathForSettings(value)
				if err != nil {
					return nil, fmt.Errorf("resolve the path of --%s: %w", flag.kind, err)
				}
			}
			grants = append(grants, confine.Grant{Kind: flag.kind, Value: value, Origin: "the command line"})
		}
	}
	return grants, nil
}

// pathForSettings makes a relative path absolute. A path from ~ stays as it is,
// so that it suits every user, and an empty one is left for the project to refuse.
func pathForSettings(path string) (string, error) {
	if path == "" || strings.HasPrefix(path, "~") {
		return path, nil
	}
	return filepath.Abs(path)
}

type policyDocument struct {
	Isolation confine.Isolation `json:"isolation"`
	Grants    []confine.Grant   `json:"grants"`
}

func newPolicyCommand(a *app) *cobra.Command {
	var taskName string
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Print every grant: what confined code may read, write and reach, and why",
		Args:  arguments(),
		RunE: a.inProject(func(_ *cobra.Command, project *task.Project, _ []string) error {
			grants, err := project.Grants(taskName)
			if err != nil {
				return err
			}
			policy := policyDocument{Isolation: project.Isolation(), Grants: grants}
			return printResult(a, policy, func(policy policyDocument) { a.printer.Policy(policy.Grants, policy.Isolation) })
		}),
	}
	cmd.Flags().StringVar(&taskName, "task", "", "show the grants of the task `NAME`")
	completeFlag(cmd, "task", a.completeTasks())
	return cmd
}
