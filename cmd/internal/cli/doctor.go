package cli

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task"
)

func newDoctorCommand(a *app) *cobra.Command {
	var appArmorProfile bool
	var agent string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try out the sandbox, and show what this kernel enforces",
		Long: `Doctor runs probes in a sandbox, and shows what the kernel denied them. It also runs your
git there, looks at the file system of TASKR_HOME, and says whether limits can be enforced.

With --agent it runs nothing. It shows the endpoint, the source of the key, the model
and the files that the agent would get in a new task, and what of your set-up it would not.`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if appArmorProfile {
				return a.printAppArmorProfile()
			}
			if cmd.Flags().Changed("agent") {
				return a.describeAgent(agent)
			}
			return a.diagnose(cmd.Context())
		},
	}
	cmd.Flags().BoolVar(&appArmorProfile, "apparmor-profile", false, "print the AppArmor profile that lets this binary use user namespaces")
	cmd.Flags().StringVar(&agent, "agent", "", "show how the agent `NAME` would be set up in a task")
	cmd.MarkFlagsMutuallyExclusive("agent", "apparmor-profile")
	completeFlag(cmd, "agent", completeAgents())
	return cmd
}

func (a *app) describeAgent(name string) error {
	account, err := task.OpenAccount(a.taskOptions())
	if err != nil {
		return err
	}
	// An agent without a key has both a description and an error.
	setup, setupErr := account.AgentSetup(name)
	if setup.Agent == "" {
		return setupErr
	}
	if err := printResult(a, setup, a.printer.AgentSetup); err != nil {
		return err
	}
	return setupErr
}

// diagnose prints what it learned of the kernel even if that cannot confine.
func (a *app) diagnose(ctx context.Context) error {
	account, err := task.OpenAccount(a.taskOptions())
	if err != nil {
		return err
	}
	checkup, probeErr := account.Doctor(ctx)
	if err := printResult(a, checkup, a.printer.Checkup); err != nil {
		return err
	}
	return probeErr
}

func (a *app) printAppArmorProfile() error {
	program, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find taskr's own path for the profile: %w", err)
	}
	if _, err := a.process.Stdout.WriteString(confine.AppArmorProfile(program)); err != nil {
		return fmt.Errorf("print the profile: %w", err)
	}
	return nil
}

// release is the version of a packaged release, which the linker sets.
var release string

// versionText returns the release, or else the module's version as the go command recorded it.
func versionText() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return ""
}

type versionDocument struct {
	Go       string `json:"go"`
	Platform string `json:"platform"`
	Version  string `json:"version"`
}

func newVersionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  arguments(),
		RunE: func(*cobra.Command, []string) error {
			document := versionDocument{
				Go:       runtime.Version(),
				Platform: runtime.GOOS + "/" + runtime.GOARCH,
				Version:  versionText(),
			}
			return printResult(a, document, func(d versionDocument) {
				a.printer.Out.Linef("taskr %s %s %s", d.Version, d.Platform, d.Go)
			})
		},
	}
}
