package landing

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/protect"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// Review returns the plan of a task for its own target, for the user to read.
// Where nothing would land, a merged task has what it landed in the place of the
// plan's trees, and a task without a target has what it has changed since its start.
func Review(ctx context.Context, tasks *workspace.Store, objects *gitsafe.Store, r record.Record) (Plan, error) {
	target, err := reviewTarget(tasks.Repo.Ref, r)
	if err != nil {
		return Plan{}, err
	}
	target.Protect = tasks.Settings.ProtectRules(tasks.Origin(r))
	return review(ctx, tasks, objects, r, target)
}

// reviewTarget is the task's own, unless it has landed on another branch.
func reviewTarget(tipOf func(ref string) (gitsafe.Hash, error), r record.Record) (target Target, err error) {
	target.Ref = r.Target
	if r.State == record.Merged {
		target.Ref = cmp.Or(r.Landed.Ref, r.Target)
	}
	target.Tip, err = tipOf(target.Ref)
	return target, err
}

func review(ctx context.Context, tasks *workspace.Store, objects *gitsafe.Store, r record.Record, target Target) (Plan, error) {
	parent, err := tasks.ParentBefore(ctx, objects, r, target.Tip)
	if err != nil {
		return Plan{}, err
	}
	if parent == nil || r.State == record.Merged {
		return reviewOn(ctx, tasks, objects, r, target)
	}
	// Its own part is what it would add to its parent.
	target.Tip = parent.Record.Head
	if !objects.Has(target.Tip) {
		target.Tip = gitsafe.Hash{}
	}
	plan, err := reviewOn(ctx, tasks, objects, r, target)
	plan.Parent = r.After.Name
	return plan, err
}

func reviewOn(ctx context.Context, tasks *workspace.Store, objects *gitsafe.Store, r record.Record, target Target) (Plan, error) {
	if target.Tip.IsZero() {
		return ownWork(objects, r, target)
	}
	source, err := taskSource(tasks.Repo, objects, r)
	if err != nil {
		return Plan{}, err
	}
	plan, err := NewPlan(ctx, tasks.Git, source, target)
	if err != nil {
		return Plan{}, err
	}
	wouldLand := len(plan.Changed) > 0 && !plan.IsBlocked()
	if r.State == record.Merged && !wouldLand {
		plan, err = ownWork(objects, r, target)
		if err != nil {
			return Plan{}, err
		}
	}
	gained, err := history.Only(objects, target.Tip, r.Start)
	plan.Behind = len(gained)
	return plan, err
}

// ownWork stands in for a plan: it has what a merged task landed, or what another has changed since its start.
func ownWork(objects *gitsafe.Store, r record.Record, target Target) (plan Plan, err error) {
	if r.State == record.Merged && !r.Landed.From.IsZero() && objects.Has(r.Landed.Commit) {
		err = plan.setTrees(objects, r.Landed.From, r.Landed.Commit)
	} else {
		err = plan.setTrees(objects, r.Start, r.Head)
	}
	if err != nil {
		return plan, err
	}
	err = plan.listChanges(objects, target)
	return plan, err
}

// Preview is a task's [Review], or the reason why there is none. The plan's trees may be in no store.
type Preview struct {
	// Record is the task's, after what has become of its work on the target.
	Record record.Record
	Plan   Plan
	Err    error
	// IsOld is set by [KeptPreviews].
	IsOld bool
}

// Previews reviews tasks, and first has their records follow their targets. It keeps each
// plan in the task's directory, and uses it again until the task, its parent or its target moves.
func Previews(ctx context.Context, tasks *workspace.Store, records []record.Record) []Preview {
	return (&previewer{tasks: tasks}).previewAll(ctx, records)
}

// KeptPreviews is [Previews] that merges nothing. Where that would, it gives the last plan, or the task's own work.
func KeptPreviews(ctx context.Context, tasks *workspace.Store, records []record.Record) []Preview {
	return (&previewer{tasks: tasks, keptOnly: true}).previewAll(ctx, records)
}

func (p *previewer) previewAll(ctx context.Context, records []record.Record) []Preview {
	p.rules = map[string]keyedRules{}
	p.tips = map[string]gitsafe.Hash{}
	p.shallow = p.tasks.Repo.Shallow()
	defer p.close()
	previews := make([]Preview, len(records))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, r := range records {
		previews[i].Record = r
		if r.Head.IsZero() { // its record is damaged
			continue
		}
		group.Go(func() error {
			previews[i] = p.preview(ctx, &r)
			previews[i].Record = r
			return nil
		})
	}
	_ = group.Wait() // each error is in its preview
	return previews
}

// previewer holds what the previews of several tasks share.
type previewer struct {
	tasks    *workspace.Store
	keptOnly bool
	shallow  []gitsafe.Hash

	mu sync.Mutex
	// rules says what is protected in each checkout, by its git directory.
	rules map[string]keyedRules
	// tips are those of the targets, by ref.
	tips    map[string]gitsafe.Hash
	scratch *workspace.Scratch
}

// keptPlan is the content of a task's preview file.
type keptPlan struct {
	// Key is a digest of all that the plan depends on.
	Key  string
	Head gitsafe.Hash
	Plan Plan
}

// preview may bring the record up to date.
func (p *previewer) preview(ctx context.Context, r *record.Record) Preview {
	target, key, err := p.targetOf(*r)
	if err != nil {
		return Preview{Err: err}
	}
	isPlain := r.Landed.Commit.IsZero() && r.After.Name == "" && len(r.Proposals) == 0
	if hasNotBegun := r.Start == target.Tip && r.Head == r.Start; hasNotBegun && isPlain {
		return Preview{Plan: Plan{AlreadyIn: true, Before: r.Tree, After: r.Tree}}
	}
	path := p.tasks.Dir.Task(r.Name).Preview()
	kept := readKeptPlan(path)
	if kept.Key == key {
		return Preview{Plan: kept.Plan}
	}
	// Work on the target's tip takes no merge.
	if p.keptOnly && r.Start != target.Tip {
		preview := Preview{Plan: kept.Plan, IsOld: true}
		if kept.Head != r.Head {
			preview.Plan, preview.Err = p.ownWork(*r, target)
			preview.Plan.Parent = kept.Plan.Parent
		}
		return preview
	}

	fresh, err := p.reviewInScratch(ctx, r)
	if err != nil {
		// A full disk or a git that cannot merge must not hide the task. Its diff and its merge report that.
		plan, err := p.ownWork(*r, target)
		return Preview{Plan: plan, Err: err}
	}
	if data, err := json.Marshal(fresh); err == nil {
		_ = statedir.WriteFile(path, data, 0o600) // without it, the next preview only takes longer
	}
	return Preview{Plan: fresh.Plan}
}

// planRules rises whenever the same task and target would get another plan.
const planRules = 5

// targetOf also returns a digest of all that the task's plan depends on.
func (p *previewer) targetOf(r record.Record) (target Target, key string, err error) {
	target, err = reviewTarget(p.tipOf, r)
	if err != nil {
		return target, "", err
	}
	rules := p.protectRules(r)
	target.Protect = rules.rules
	sum := sha256.New()
	fmt.Fprintln(sum, planRules, r.Start, r.Target, r.Origins, r.After.Base, rules.key, p.shallow)
	records := []record.Record{r}
	if parent, err := p.tasks.ReadParent(r); err == nil && parent != nil {
		records = append(records, parent.Record)
	}
	for _, r := range records {
		fmt.Fprintln(sum, r.Head, r.Landed, r.Proposals, r.State == record.Merged, r.NeedsProcess())
		for _, ref := range r.BranchesNamed() {
			tip, _ := p.tipOf(ref) // the review reports one that cannot be read
			sum.Write(tip[:])
		}
	}
	return target, fmt.Sprintf("%x", sum.Sum(nil)), nil
}

// readKeptPlan returns no key for a file that is missing or damaged.
func readKeptPlan(path string) keptPlan {
	var kept keptPlan
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &kept) != nil {
		return keptPlan{}
	}
	return kept
}

// keyedRules have a digest of themselves and of the attributes.
type keyedRules struct {
	rules protect.Rules
	key   [sha256.Size]byte
}

func (p *previewer) protectRules(r record.Record) keyedRules {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, known := p.rules[r.GitDir]
	if !known {
		settings := p.tasks.Repo.Settings()
		found.rules = p.tasks.Settings.ProtectRules(p.tasks.Origin(r))
		found.key = sha256.Sum256(fmt.Appendf(nil, "%q %q %q", found.rules, settings.InfoAttributes, settings.GlobalAttributes))
		p.rules[r.GitDir] = found
	}
	return found
}

func (p *previewer) tipOf(ref string) (gitsafe.Hash, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if tip, known := p.tips[ref]; known {
		return tip, nil
	}
	tip, err := p.tasks.Repo.Ref(ref)
	if err == nil {
		p.tips[ref] = tip
	}
	return tip, err
}

func (p *previewer) reviewInScratch(ctx context.Context, r *record.Record) (keptPlan, error) {
	scratch, err := p.openScratch()
	if err != nil {
		return keptPlan{}, err
	}
	followed, err := p.tasks.FollowTarget(ctx, scratch.Objects, *r)
	if err != nil {
		return keptPlan{}, err
	}
	*r = followed
	target, key, err := p.targetOf(followed)
	if err != nil {
		return keptPlan{}, err
	}
	plan, err := review(ctx, p.tasks, scratch.Objects, followed, target)
	return keptPlan{Key: key, Head: followed.Head, Plan: plan}, err
}

func (p *previewer) openScratch() (scratch *workspace.Scratch, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.scratch == nil {
		p.scratch, err = p.tasks.NewScratch()
	}
	return p.scratch, err
}

func (p *previewer) ownWork(r record.Record, target Target) (Plan, error) {
	objects, err := p.tasks.Repo.OpenStore("", p.tasks.Dir.Task(r.Name).Objects())
	if err != nil {
		return Plan{}, fmt.Errorf("open the repository's objects: %w", err)
	}
	defer objects.Close()
	return ownWork(objects, r, target)
}

func (p *previewer) close() {
	if p.scratch != nil {
		p.scratch.Close()
	}
}
