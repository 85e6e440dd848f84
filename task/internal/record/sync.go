package record

import (
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// Sync is a merge of another commit into the task, or a rebase onto it.
type Sync struct {
	// From is the commit that is brought in, and FromTree its tree.
	From, FromTree gitsafe.Hash
	// Result is the new head, with markers for its Conflicts.
	Result    gitsafe.Hash
	Conflicts []Conflict
	// OpenRebase is set if it is a rebase, and has conflicts.
	OpenRebase *OpenRebase
}

// OpenRebase is a rebase whose conflicts have yet to be resolved. The JSON names are stored state.
type OpenRebase struct {
	// Commits lead up to Tip, and are to lie on Onto. Settled stay behind.
	Commits []gitsafe.Hash `json:"commits"`
	Tip     gitsafe.Hash   `json:"tip"`
	Onto    gitsafe.Hash   `json:"onto"`
	Settled []gitsafe.Hash `json:"settled,omitempty"`
	// One commit has the conflicts, and joins all from the first that conflicts. Its files change as they
	// are resolved, so it is known by its parent and its message.
	JoinedParent  gitsafe.Hash `json:"joined_parent"`
	JoinedMessage string       `json:"joined_message"`
}

// BeforeSync is what a task gets back if a sync that left conflicts is aborted.
type BeforeSync struct {
	Standing  Standing         `json:"standing"`
	Position  Position         `json:"position"`
	StartTree gitsafe.Hash     `json:"start_tree"`
	After     After            `json:"after,omitzero"`
	Origins   *history.Origins `json:"origins,omitempty"`
	// Result is the head that the sync made.
	Result gitsafe.Hash `json:"result"`
}

// BeginSync says that the files of a sync are about to be written. Before is the record as the sync found it.
func (r *Record) BeginSync(sync Sync, before Record) {
	if r.State != Running {
		r.State = Unchecked
		r.Reason = ""
	}
	r.Pending = sync.Result
	r.Start = sync.From
	r.StartTree = sync.FromTree
	r.Conflicts = sync.Conflicts
	r.OpenRebase = sync.OpenRebase
	if len(sync.Conflicts) == 0 {
		return
	}
	r.Draft = sync.Result
	r.BeforeSync = &BeforeSync{
		Standing:  before.standing(),
		Position:  before.Position(),
		StartTree: before.StartTree,
		After:     before.After,
		Origins:   before.Origins,
		Result:    sync.Result,
	}
}

// EndSync keeps a task Failed that was so before a sync without conflicts. Its
// gates may have failed on the merged tree, and the agent has yet to hear of that.
// A Merged one stays so, if it now has nothing but what it was synced with.
func (r *Record) EndSync(before Record) {
	if before.State == Merged && r.Head == r.Start {
		r.Regain(before.standing())
	}
	if before.State != Failed || len(r.Conflicts) > 0 {
		return
	}
	r.State = Failed
	r.Gates = before.Gates
	r.Setup = before.Setup
	r.Setups = before.Setups
}

// BeginAbort says that the files from before a sync are about to be written again.
func (r *Record) BeginAbort(before BeforeSync) {
	r.State = Unchecked
	r.Reason = ""
	r.Pending = before.Position.Head
	r.Start = before.Position.Start
	r.StartTree = before.StartTree
	r.After = before.After
	r.Origins = before.Origins.Clone()
	r.Conflicts = nil
	r.OpenRebase = nil
	r.Draft = gitsafe.Hash{}
	r.BeforeSync = nil
}

// AcceptConflicts takes conflicted files that have no markers as they are: all, or those of some paths.
func (r *Record) AcceptConflicts(paths ...string) {
	r.Conflicts = slices.DeleteFunc(r.Conflicts, func(c Conflict) bool {
		return !c.Markers && (len(paths) == 0 || slices.Contains(paths, c.Path))
	})
	if len(r.Conflicts) > 0 {
		return
	}
	r.BeforeSync = nil
	if r.State == Conflicted {
		r.State = Unchecked
		r.Reason = ""
	}
}

// AddConflict takes note of markers that the agent's own git has left in a file.
func (r *Record) AddConflict(conflict Conflict) {
	if !slices.Contains(r.ConflictPaths(), conflict.Path) {
		r.Conflicts = append(r.Conflicts, conflict)
	}
}
