package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/eventlog"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// Removed is what is kept of a removed task: a ref, a directory, or both.
type Removed struct {
	Removal statedir.Removal
	Name    string
	// Head is its last snapshot.
	Head gitsafe.Hash
	Dir  statedir.Task
}

// Removed returns the removed tasks, oldest first.
func (s *Store) Removed() ([]Removed, error) {
	refs, err := s.Repo.Refs(statedir.RemovedRefs)
	if err != nil {
		return nil, fmt.Errorf("list the removed tasks: %w", err)
	}
	paths, err := statedir.Children(s.Dir.Removed())
	if err != nil {
		return nil, fmt.Errorf("list the removed tasks: %w", err)
	}
	heads := map[statedir.Removal]gitsafe.Hash{}
	for _, path := range paths {
		heads[statedir.Removal(filepath.Base(path))] = gitsafe.Hash{}
	}
	for ref, head := range refs {
		if !s.IsAnotherUsers(ref) {
			heads[statedir.Removal(strings.TrimPrefix(ref, statedir.RemovedRefs))] = head
		}
	}
	var all []Removed
	for _, removal := range slices.Sorted(maps.Keys(heads)) {
		underWay := statedir.Exists(string(removal.In(s.Dir.Removing())))
		if !underWay && !removal.Time().IsZero() {
			all = append(all, s.describeRemoved(removal, heads[removal]))
		}
	}
	return all, nil
}

// IsAnotherUsers reports whether somebody who shares the repository has made one
// of taskr's refs. It goes by the reflog, which stays when git packs the ref.
func (s *Store) IsAnotherUsers(ref string) bool {
	var reflog unix.Stat_t
	err := unix.Stat(filepath.Join(s.Repo.CommonDir, "logs", ref), &reflog)
	return err == nil && int(reflog.Uid) != os.Geteuid()
}

func (s *Store) describeRemoved(removal statedir.Removal, head gitsafe.Hash) Removed {
	removed := Removed{Removal: removal, Name: removal.TaskID(), Head: head, Dir: removal.In(s.Dir.Removed())}
	if r, err := record.Read(removed.Dir); err == nil {
		removed.Name = r.Name
		removed.Head = r.Head
		return removed
	}
	for _, move := range s.Repo.Reflog(removal.Ref()) {
		if name, ok := strings.CutPrefix(move.Reason, removalReason); ok && removal.IsOf(name) {
			removed.Name = name
		}
	}
	return removed
}

// Forget deletes what is kept of a removed task, for good. It is refused while the task's name is in use.
func (s *Store) Forget(removed Removed) error {
	runLock, err := s.lockRun(removed.Name)
	if err != nil {
		return err
	}
	defer runLock.Release()
	// The files first, which makes room. Whatever a kill leaves, the ref can still be restored.
	if err := removeEach(removed.Dir.Work(), string(removed.Dir)); err != nil {
		return err
	}
	return s.deleteRef(removed.Removal.Ref())
}

func (s *Store) deleteRef(ref string) error {
	tip, err := s.Repo.Ref(ref)
	if err != nil || tip.IsZero() {
		return err
	}
	return s.deleteRefAt(ref, tip)
}

// Restore brings back a removed task, given its removal or, for the last with
// that name, its name. It also brings back one whose directory has been deleted or whose landing is lost, and
// takes over one from a repository that was at this path before.
// Once the task is back, its record is returned even if its files then cannot be committed.
func (s *Store) Restore(ctx context.Context, which string) (record.Record, error) {
	if err := ctx.Err(); err != nil {
		return record.Record{}, err
	}
	if s.hasLostState(which) {
		return s.restoreFromBranch(ctx, which)
	}
	removed, err := s.findRemoved(which)
	if err != nil {
		return s.restoreWithoutRemoval(ctx, which, err)
	}
	runLock, err := s.lockRun(removed.Name)
	if err != nil {
		return record.Record{}, err
	}
	if err := s.moveBack(removed); err != nil {
		runLock.Release()
		return record.Record{}, err
	}
	reservation, err := s.newReservation(ctx, removed.Name, runLock)
	if err != nil {
		return record.Record{}, err
	}
	owned, err := reservation.Open()
	if err != nil {
		return record.Record{}, err
	}
	defer owned.Close()
	s.Log(removed.Name, eventlog.Entry{Kind: eventlog.Restored})
	if err := owned.Snapshot(ctx); err != nil {
		return owned.record, err
	}
	return owned.record, s.deleteRefAt(removed.Removal.Ref(), removed.Head)
}

// restoreWithoutRemoval returns notFound if it knows of no such task either.
func (s *Store) restoreWithoutRemoval(ctx context.Context, name string, notFound error) (record.Record, error) {
	if predecessor := s.predecessorWith(name); predecessor != nil {
		return s.takeOver(ctx, predecessor, name)
	}
	isBack, err := s.bringBackLost(ctx, name)
	if err != nil || !isBack {
		return record.Record{}, cmp.Or(err, notFound)
	}
	return s.restoreFromBranch(ctx, name)
}

func (s *Store) restoreFromBranch(ctx context.Context, name string) (record.Record, error) {
	task, err := s.Seize(name)
	if err != nil {
		return record.Record{}, err
	}
	defer task.Close()
	err = task.Snapshot(ctx)
	return task.record, err
}

func (s *Store) findRemoved(which string) (Removed, error) {
	all, err := s.Removed()
	if err != nil {
		return Removed{}, err
	}
	for _, removed := range slices.Backward(all) {
		if removed.Removal.IsOf(which) {
			removed.Name = which
			return removed, nil
		}
		if string(removed.Removal) == which {
			return removed, nil
		}
	}
	return Removed{}, problem.Usage(fmt.Sprintf("no removed task is named %q", which), "`taskr list --removed` shows those that are kept")
}

// moveBack gives a removed task its directory again. The next snapshot writes its branch and files.
func (s *Store) moveBack(removed Removed) error {
	if s.Has(removed.Name) {
		return problem.Refusal("task "+removed.Name+" exists", "merge and remove it first")
	}
	if err := s.Repo.CheckFree(statedir.Branch(removed.Name)); err != nil {
		return err
	}
	from := removed.Dir
	r, err := s.recordOfRemoved(removed)
	if err != nil {
		return err
	}
	r.SetupKey = ""
	if !statedir.Exists(from.Work()) {
		r.LoseWorktree(r.Head)
	}
	if err := writeNewRecord(r, from); err != nil {
		return err
	}
	// A directory with neither record nor worktree holds only what a killed command left.
	to := s.Dir.Task(removed.Name)
	if err := removeEach(from.KeepFilesMarker(), string(to)); err != nil {
		return err
	}
	return statedir.Move(from, to)
}

// recordOfRemoved returns the task's own record, or else a new one from its ref.
func (s *Store) recordOfRemoved(removed Removed) (record.Record, error) {
	objects, err := s.Repo.OpenStore("", removed.Dir.Objects())
	if err != nil {
		return record.Record{}, err
	}
	defer objects.Close()
	if !objects.Has(removed.Head) && !statedir.Exists(removed.Dir.Work()) {
		text := fmt.Sprintf("the work of %s was in %s, which this repository does not have", removed.Name, removed.Removal.Ref())
		return record.Record{}, problem.Failure(text, "fetch that ref from the clone in which the task was removed")
	}
	r, err := record.Read(removed.Dir)
	if err == nil || problem.Is[*problem.Error](err) { // a newer format is no damage
		return r, err
	}
	return s.recordAt(removed.Name, removed.Head)
}
