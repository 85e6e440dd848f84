package statedir

import (
	"fmt"
	"path/filepath"

	"github.com/taskr-dev/taskr/gitsafe"
)

// GateDir is the directory of a gate checkout.
type GateDir string

func (g GateDir) join(name string) string { return filepath.Join(string(g), name) }

// GuestGates stands in for a gate checkout while that would hold a commit from
// elsewhere, whose code must leave nothing behind there.
func (r Repo) GuestGates(host GateDir, commit gitsafe.Hash) GateDir {
	return GateDir(r.join("revs", fmt.Sprintf("%s.%.8x", filepath.Base(string(host)), commit[:])))
}

// Sandbox returns the places of the gates' sandbox.
func (g GateDir) Sandbox() Sandbox { return Sandbox(g) }

// Spare returns the n-th checkout that stands in for this one while it is in use. Number 0 is this one.
func (g GateDir) Spare(n int) GateDir {
	if n == 0 {
		return g
	}
	return GateDir(fmt.Sprintf("%s.spare%d", g, n))
}

// FixLog is the output of a gate's fix. No gate's name has a plus in it.
func (g GateDir) FixLog(gate string) string { return filepath.Join(g.Logs(), gate+"+fix.log") }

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
