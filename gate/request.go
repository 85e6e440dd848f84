package gate

import (
	"context"
	"time"

	"github.com/taskr-dev/taskr/confine"
)

// Checkout is the directory in which gates run.
type Checkout interface {
	// Reset removes the directory with its private home and caches.
	Reset() error
	// Sync makes it hold the tree under test, and returns the sandbox around it.
	Sync() (*confine.Sandbox, error)
	// Drift reports whether a tracked file was touched since the last Sync or
	// Restore, and counts the further files that the next Sync will remove.
	Drift() (tracked bool, strays int, err error)
	// Restore puts the tracked files back.
	Restore() error
}

// Workbench is a Checkout that can tell what each run leaves in it. With a mere
// Checkout, output is taken to stay, and a retry gets only the tracked files back.
type Workbench interface {
	Checkout
	// NoteOutput records what a gate that others need has written since it started.
	NoteOutput(gate string, started time.Time) error
	// HasOutput reports whether all of that is still there.
	HasOutput(gate string) bool
	// Rewind is Restore that also removes the files which are neither tracked,
	// nor ignored, nor noted as output.
	Rewind() error
	// Stage makes git show the tree as staged on the base, until the next Restore.
	Stage() error
}

// File is a path of the tree, and an id that changes with its mode or content.
type File struct{ Path, ID string }

// Request asks for a verdict. Only one check at a time may use a Checkout and its Dir.
type Request struct {
	Plan     *Plan
	Policy   *confine.Policy
	Checkout Checkout
	// Fill, if set, is called between a Reset of the checkout and its Sync. It may give
	// the checkout the output of earlier runs, as far as the Reuse allows.
	Fill func(context.Context, Reuse) (Origin, error)
	// Tree names what is checked, and Base the commit that it is compared with.
	Tree, Base string
	// Files lists the tree.
	Files func() ([]File, error)
	// Links, if set, returns the symbolic links and submodules among the files, by path.
	Links   func() (map[string]Link, error)
	Lineage Lineage
	// Changed, if set, lists the paths that differ from an earlier tree.
	Changed func(since string) []string
	// Context holds further digests for every key. Their names say in
	// [Result.Reason] what has changed. The names are hashed too, so stored passes
	// stop counting if one is reworded. With a space in it, no name can be a gate's.
	Context map[string]string

	// Dir is for this checkout's logs and warm passes, Store for clean passes,
	// and Slots for the locks that processes share. No sandbox may see them.
	Dir, Store, Slots string
	// Jobs bounds the gates that run at once in this check, and Capacity those of all processes.
	Jobs, Capacity int

	// Clean accepts only clean passes of this very tree. NoCache accepts none.
	// Both start from a fresh checkout if anything has to run.
	Clean, NoCache bool
	// Advisory uses the stored passes, and adds none.
	Advisory bool

	// LogLimit is in bytes.
	LogLimit int64
	// Rename's first string becomes its second in the logs.
	Rename [2]string
	// RenameInLogs, if set, takes the place of Rename. It is asked once the checkout is synced.
	RenameInLogs func() [2]string
	// Report, if set, learns of each change of a gate's status, one call at a time.
	Report func(Result)
}
