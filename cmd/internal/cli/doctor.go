package cli

import (
	"cmp"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task"
)

func (a *app) doctor() *cobra.Command {
	var profile bool
	c := &cobra.Command{
		Use: "doctor", Short: "Show what this kernel enforces, by live probes", Args: cobra.NoArgs,
		RunE: a.does(func(c *cobra.Command, _ []string) error {
			if profile {
				program, err := os.Executable()
				_, writeErr := a.Stdout.WriteString(confine.AppArmorProfile(program))
				return cmp.Or(err, writeErr)
			}
			account, err := task.OpenAccount(a.options())
			if err != nil {
				return err
			}
			diagnosis, err := confine.Doctor(c.Context(), account.Isolation())
			return cmp.Or(present(a, diagnosis, a.diagnosis), err)
		}),
	}
	c.Flags().BoolVar(&profile, "apparmor-profile", false, "print the AppArmor profile that lets this binary use user namespaces")
	return c
}

func (a *app) diagnosis(d confine.Diagnosis) {
	a.Out.Linef("Linux %s, Landlock ABI %d, isolation %s", d.Kernel, d.ABI, d.Isolation)
	rows := [][]string{a.Out.Header("LAYER", "A CONFINED PROBE TRIED TO", "RESULT")}
	for _, probe := range d.Probes {
		result := a.Out.Paint(ui.Good, "denied")
		if !probe.Held {
			result = a.Out.Paint(ui.Bad, "ALLOWED")
		}
		rows = append(rows, []string{probe.Layer, probe.Check, result})
	}
	if len(d.Probes) > 0 {
		a.Out.Line(ui.Table("", rows))
	}
	for _, gap := range d.Gaps {
		a.Out.Line(a.Out.Paint(ui.Warn, "open:") + " " + gap)
	}
}

// release is set by the linker for a release.
var release string

func versionText() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: a.does(func(*cobra.Command, []string) error {
			facts := map[string]string{"version": versionText(), "go": runtime.Version(), "platform": runtime.GOOS + "/" + runtime.GOARCH}
			return present(a, facts, func(f map[string]string) { a.Out.Linef("taskr %s %s %s", f["version"], f["platform"], f["go"]) })
		}),
	}
}
