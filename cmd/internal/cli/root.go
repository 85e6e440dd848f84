package cli

import (
	"github.com/spf13/cobra"
)

// globalFlags are those that every command takes.
type globalFlags struct {
	json         bool
	trust        bool
	isolation    string
	settingsFrom string
}

// Command returns the tree of commands, from which the reference and the man
// pages are generated. It has no streams, so it cannot be executed.
func Command() *cobra.Command { return newRootCommand(&app{}) }

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "taskr",
		Short: "Run coding agents and their checks in a sandbox, and land only what passed",
		Long: `A task is one piece of work, with a branch and a git worktree of its own. A gate
is a command that must succeed before work lands, such as your tests. taskr runs
the agent and every gate in the same sandbox (Landlock and seccomp), and lands on
your branch exactly the tree that passed. In a task's directory, its NAME may be
left out.

Exit status: 0 done; 1 the agent or a gate failed; 2 usage, settings or trust;
3 refused in order to protect work; 125 cannot confine, and nothing ran.`,
		Version:           versionText(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		DisableAutoGenTag: true,
	}

	flags := root.PersistentFlags()
	flags.BoolVar(&a.flags.json, "json", false, "write one JSON document to stdout")
	flags.BoolVar(&a.flags.trust, "trust", false, "accept the grants in taskr.toml and go on")
	flags.StringVar(&a.flags.isolation, "isolation", "", "`full` or landlock")
	flags.StringVar(&a.flags.settingsFrom, "settings-from", "", "read taskr.toml from the revision `REV`")
	completeFlag(root, "isolation", completeWords("full", "landlock"))

	addGroup(root, "Work",
		newStartCommand(a),
		newResumeCommand(a),
		newSendCommand(a),
		newAttachCommand(a),
		newBatchCommand(a),
		newExecCommand(a),
		newShellCommand(a),
		newRunCommand(a),
		newStopCommand(a),
		newWaitCommand(a),
	)
	addGroup(root, "Check and land",
		newGateCommand(a),
		newDiffCommand(a),
		newCompareCommand(a),
		newSyncCommand(a),
		newMergeCommand(a),
		newUndoCommand(a),
		newHookCommand(a),
	)
	addGroup(root, "Look and tidy",
		newUICommand(a),
		newListCommand(a),
		newShowCommand(a),
		newLogsCommand(a),
		newEventsCommand(a),
		newPathCommand(a),
		newRemoveCommand(a),
		newRestoreCommand(a),
		newGCCommand(a),
	)
	addGroup(root, "Set up",
		newInitCommand(a),
		newDoctorCommand(a),
		newTrustCommand(a),
		newAllowCommand(a),
		newLoginCommand(a),
		newPolicyCommand(a),
		newSchemaCommand(a),
		newVersionCommand(a),
	)
	return root
}

// addGroup adds commands that the help lists under one title.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
