package statedir

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
)

// GateDir is the directory of a gate checkout.
type GateDir string

// TaskRuns is where `taskr run` copies a task's files. A later task of the same name gets another.
func (r Repo) TaskRuns(task string, created time.Time) GateDir {
	return GateDir(r.join("revs", fmt.Sprintf("%s.%d", TaskID(task), created.UnixMilli())))
}

func (g GateDir) join(name string) string { return filepath.Join(string(g), name) }

// GuestGates stands in for a gate checkout while that would hold a commit from
// elsewhere, whose code must leave nothing behind there.
func (r Repo) GuestGates(host GateDir, commit gitsafe.Hash) GateDir {
	return GateDir(r.join("revs", fmt.Sprintf("%s.%.8x", filepath.Base(string(host)), commit[:])))
}

// Sandbox returns the places of the gates' sandbox.
func (g GateDir) Sandbox() Sandbox { return Sandbox(g) }

// ForRun returns the n-th directory beside this one, for commands that are not gates.
func (g GateDir) ForRun(n int) GateDir { return GateDir(fmt.Sprintf("%s.run%d", g, n)) }

// Objects holds the git objects of snapshots and trial merges.
func (g GateDir) Objects() string { return g.join("objects") }

// CheckoutStatCache is what package worktree knows of the user's own checkout.
func (g GateDir) CheckoutStatCache() string { return g.join("snapshot") }

// FetchedMarker says which missing objects had been fetched when the files were written.
func (g GateDir) FetchedMarker() string { return filepath.Join(g.Sandbox().Meta(), "arrived") }

// OwnCommitMarker names the latest commit that was found to hold no task's unlanded work.
func (g GateDir) OwnCommitMarker() string { return g.join("own-commit") }

// OutputList names the ignored files that a needed gate, or setup, has made.
func (g GateDir) OutputList(gate string) string {
	return filepath.Join(g.Sandbox().Meta(), "outputs", gate)
}

// Logs holds the gates' output.
func (g GateDir) Logs() string { return g.join("logs") }

// WarmPasses holds the passes that count only in this checkout.
func (g GateDir) WarmPasses() string { return g.join("passes") }

// Contents lists what has to go for the checkout to be fresh. The file that says
// whether setup has run comes first, so that a half-removed checkout never counts as set up.
func (g GateDir) Contents() []string {
	sandbox := g.Sandbox()
	return []string{g.join("state.json"), sandbox.Meta(), sandbox.Work(), sandbox.Home(), sandbox.Layers()}
}
