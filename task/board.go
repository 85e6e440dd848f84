package task

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/landing"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// pause waits for the next look at the tasks, and reports false if ctx ends first.
func pause(ctx context.Context) bool {
	const interval = 100 * time.Millisecond
	select {
	case <-ctx.Done():
		return false
	case <-time.After(interval):
		return true
	}
}

// WatchTasks reports what [Project.ListContext] returns, at first and then after each change, until ctx
// ends, which is no error. An error of report ends it too.
//
// What is slow to find out follows in later reports: what would land on a target that
// has moved, and the files of a running task, which are counted again after it has printed something.
func (p *Project) WatchTasks(ctx context.Context, report func([]Status) error) error {
	op, err := p.begin()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(p.state.Tasks(), 0o700); err != nil {
		return fmt.Errorf("watch the tasks: %w", err)
	}
	dir, err := os.Open(p.state.Tasks())
	if err != nil {
		return fmt.Errorf("watch the tasks: %w", err)
	}
	defer dir.Close()
	b := &board{op: op, dir: int(dir.Fd()), stamp: statedir.Unseen(), rows: map[string]*row{}, refined: make(chan refinement, 1)}
	defer b.awaitRefinement()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for reported := []Status(nil); ; {
		isNew, err := b.look(ctx)
		if err != nil || ctx.Err() != nil {
			return err
		}
		if isNew && !reflect.DeepEqual(b.statuses(), reported) {
			reported = b.statuses()
			if err := report(slices.Clone(reported)); err != nil {
				return err
			}
		}
		b.refine(ctx)
		if !pause(ctx) {
			return nil
		}
	}
}

// A board holds the status of every task. While nothing changes, a look is only at those that are running.
type board struct {
	op *operation
	// dir is the open directory of the tasks, and stamp its own.
	dir   int
	stamp statedir.Stamp
	// rows are by the names of the tasks' directories, and so are tickets.
	rows    map[string]*row
	tickets map[string]string
	// lost are the tasks that have no directory.
	lost  []Status
	tips  map[string]gitsafe.Hash
	looks int

	// One refinement at a time is made, in the background.
	isRefining bool
	refined    chan refinement
}

type row struct {
	// status has no name while the directory holds no task.
	status Status
	record record.Record
	marks  marks
	// planIsOld says that the status has what would have landed on an earlier target.
	planIsOld bool
	count     count
}

// marks change with a task's status.
type marks struct {
	dir, activity, agentLog, lastLog statedir.Stamp
	isQueued                         bool
}

// count is that of a running task's changed files.
type count struct {
	files int
	// at is when it was made, and output the task's last by then.
	at, output time.Time
}

// A refinement is a row's new count, or else the word that its new plan is on disk.
type refinement struct {
	row   *row
	count count
}

// look reports whether anything may have changed.
func (b *board) look(ctx context.Context) (isNew bool, err error) {
	// Targets and killed runs cost more to look at.
	const looksPerSlowLook, looksPerFullLook = 5, 50
	isFullLook := b.looks%looksPerFullLook == 0
	isSlowLook := b.looks%looksPerSlowLook == 0
	b.looks++
	isNew, err = b.listRows()
	if err != nil {
		return false, err
	}
	isNew = b.takeRefinement() || isNew
	targetHasMoved := isSlowLook && b.lookAtTargets()

	isFullLook = isFullLook || isNew || targetHasMoved

	var changed []*row
	var found []workspace.Status
	for id, r := range b.rows {
		// A stamp that was too recent to be sure of has to be taken again.
		if r.record.State != record.Running && r.marks.dir.IsSettled() && !isFullLook {
			continue
		}
		marks := b.marksOf(id, r)
		hasDied := isSlowLook && r.record.State == record.Running && !b.op.state.RunLock(r.record.Name).IsHeld()
		if marks == r.marks && !hasDied && !targetHasMoved {
			continue
		}
		isNew = true
		r.marks = marks
		r.status = Status{}
		r.record = record.Record{}
		r.planIsOld = false
		if status, isFound := b.op.tasks.Inspect(ctx, id, b.tickets[id]); isFound {
			changed = append(changed, r)
			found = append(found, status)
		}
	}
	for i, preview := range landing.KeptPreviews(ctx, b.op.tasks, recordsOf(found)) {
		changed[i].record = preview.Record
		changed[i].status = b.op.exportPreview(found[i], preview)
		changed[i].planIsOld = preview.IsOld
	}
	return isNew, nil
}

// listRows adds and drops rows, and reports whether the directories or the tickets have changed.
func (b *board) listRows() (isNew bool, err error) {
	stamp := statedir.StampAt(b.dir, ".")
	tickets := map[string]string{}
	for _, path := range b.op.tasks.Tickets() {
		tickets[filepath.Base(path)] = path
	}
	if stamp == b.stamp && maps.Equal(tickets, b.tickets) {
		return false, nil
	}
	b.stamp = stamp
	b.tickets = tickets
	paths, err := statedir.Children(b.op.state.Tasks())
	if err != nil {
		return false, fmt.Errorf("list the tasks: %w", err)
	}
	rows := map[string]*row{}
	for _, path := range slices.AppendSeq(paths, maps.Values(tickets)) {
		id := filepath.Base(path)
		rows[id] = cmp.Or(b.rows[id], &row{})
	}
	b.rows = rows
	b.lost = nil
	for _, status := range b.op.tasks.WithoutState() {
		b.lost = append(b.lost, b.op.export(status, landing.Plan{}))
	}
	return true, nil
}

func (b *board) marksOf(id string, r *row) marks {
	m := marks{dir: statedir.StampAt(b.dir, id), isQueued: b.tickets[id] != ""}
	if r.record.State == record.Running {
		dir := statedir.Task(id)
		m.activity = statedir.StampAt(b.dir, dir.Activity())
		m.agentLog = statedir.StampAt(b.dir, dir.AgentLog())
		if r.status.LastLog != r.status.Log {
			m.lastLog = statedir.StampOf(r.status.LastLog)
		}
	}
	return m
}

// lookAtTargets reports whether a target or a parent has moved. It may also say so of one that it sees for the first time.
func (b *board) lookAtTargets() (hasMoved bool) {
	tips := map[string]gitsafe.Hash{}
	for _, r := range b.rows {
		refs := []string{r.record.Target}
		if r.status.After != "" {
			refs = append(refs, statedir.Branch(r.status.After))
		}
		for _, ref := range refs {
			if _, isKnown := tips[ref]; !isKnown {
				tips[ref], _ = b.op.repo.Ref(ref) // the task's status has the error
			}
		}
	}
	hasMoved = !maps.Equal(tips, b.tips)
	b.tips = tips
	return hasMoved
}

func (b *board) statuses() []Status {
	all := append([]Status{}, b.lost...)
	for _, r := range b.rows {
		status := r.status
		if status.Phase == PhaseAgent && !r.count.at.IsZero() {
			status.Files = r.count.files
		}
		if status.Name != "" {
			all = append(all, status)
		}
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name)) })
	return all
}

// refine begins the work that is most overdue: an old plan, or else the count that was made longest ago.
func (b *board) refine(ctx context.Context) {
	const countLasts = 2 * time.Second
	if b.isRefining {
		return
	}
	var due *row
	for _, r := range b.rows {
		if r.planIsOld {
			due = r
			break
		}
		hasPrinted := r.status.Phase == PhaseAgent && !r.status.LastOutput.Equal(r.count.output)
		if hasPrinted && time.Since(r.count.at) >= countLasts && (due == nil || r.count.at.Before(due.count.at)) {
			due = r
		}
	}
	if due == nil {
		return
	}
	b.isRefining = true
	before := *due
	due.planIsOld = false // writing the plan changes the task's directory, and so has it read again
	go func() {
		result := refinement{row: due}
		if before.planIsOld {
			landing.Previews(ctx, b.op.tasks, []record.Record{before.record})
		} else {
			result.count = count{files: before.status.Files, at: time.Now(), output: before.status.LastOutput}
			if files, err := b.op.tasks.CountChanges(before.record); err == nil {
				result.count.files = files
			}
		}
		b.refined <- result
	}()
}

func (b *board) takeRefinement() (isNew bool) {
	select {
	case result := <-b.refined:
		b.isRefining = false
		if !result.count.at.IsZero() {
			result.row.count = result.count
		}
		return true
	default:
		return false
	}
}

func (b *board) awaitRefinement() {
	if b.isRefining {
		<-b.refined
	}
}
