package task

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskr-dev/taskr/task/internal/settings"
)

// BatchOptions say how a file of tasks is run.
type BatchOptions struct {
	// Jobs is how many tasks run at once.
	Jobs int
	// With Shards set, only every Shards-th task runs, beginning with number Shard, counted from 1.
	Shard, Shards int
	// Timeout bounds each run of an agent.
	Timeout time.Duration
	// Pause is the first wait after a rate limit; it doubles while that lasts. Zero means 30 seconds.
	Pause time.Duration
}

// maxPauses in a row come to about an hour.
const maxPauses = 7

// Batch runs the tasks of a file, which is checked whole first. It skips those
// that have passed or landed, unless their tables have changed, and resumes those
// that exist. One task's failure stops no other: see the statuses.
func (p *Project) Batch(ctx context.Context, path string, o BatchOptions) ([]Status, error) {
	tasks, err := p.readBatch(path)
	if err != nil {
		return nil, err
	}
	var own []settings.BatchTask
	for i, t := range tasks {
		if o.Shards == 0 || i%o.Shards == o.Shard-1 {
			own = append(own, t)
			p.emit(Event{Task: t.Name, Phase: "queued"})
		}
	}
	b := &batch{Project: p, BatchOptions: o, path: path}
	statuses := make([]Status, len(own))
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(cmp.Or(o.Jobs, p.jobs()))
	for i, t := range own {
		workers.Go(func() error {
			status, err := b.run(ctx, t)
			if status.Name == "" {
				status = p.describe(record{Name: t.Name, State: Interrupted})
				status.Problem = ""
			}
			if statuses[i] = status; err != nil && !errors.Is(err, errRateLimited) {
				statuses[i].Reason = err.Error()
			}
			if p.emit(Event{Task: t.Name, Phase: string(status.State), Attempt: status.Attempts}); Classify(err) == Unconfinable {
				return err
			}
			return nil
		})
	}
	return statuses, workers.Wait()
}

func (p *Project) readBatch(path string) ([]settings.BatchTask, error) {
	data, err := settings.Read(path, settings.MaxBatchSize)
	if is[*os.PathError](err) {
		return nil, usage(err.Error(), "name a TOML file of [[task]] tables")
	} else if err != nil {
		return nil, err
	}
	file, err := settings.ParseBatch(path, data)
	if err != nil {
		return nil, err
	}
	c, err := p.config(p.repo)
	if err != nil {
		return nil, err
	}
	store, err := p.repo.OpenStore("")
	if err != nil {
		return nil, err
	}
	defer store.Close()
	for i, t := range file.Tasks {
		key := "agent"
		_, err := p.newRun(c, Work{Prompt: t.Prompt, Agent: t.Agent, Command: t.Run.Args})
		if err == nil {
			key = "base"
			_, err = store.Resolve(cmp.Or(t.Base, "HEAD"))
		}
		if err == nil && !exists(p.taskDir(t.Name)) {
			key, err = "name", p.repo.CheckFree(branchOf(t.Name))
		} else if r, _ := p.read(t.Name); err == nil && r.Name != "" && !r.does(t) && r.Entry.File != entryOf(path, t).File {
			key, err = "name", refusal("task "+t.Name+" exists, and is not this file's", "choose another name, or remove it with `taskr rm "+t.Name+"`")
		}
		if hinted, ok := errors.AsType[interface {
			error
			Hint() string
		}](err); ok {
			return nil, file.Fault(i, key, err.Error(), hinted.Hint())
		} else if err != nil {
			return nil, err
		}
	}
	return file.Tasks, nil
}

// An entry is the table of a batch file that a task last ran for.
type entry struct {
	File   string `json:"file"`
	Digest string `json:"digest"`
}

func entryOf(path string, t settings.BatchTask) entry {
	path, _ = filepath.Abs(path)
	return entry{path, digestOf(t)}
}

func digestOf(t settings.BatchTask) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", t.Prompt, t.Agent, t.Run.Args)))
}

// does reports whether the task's work is a table's, from whatever file or from a start by hand.
func (r *record) does(t settings.BatchTask) bool {
	if r.Entry == (entry{}) {
		return r.Prompt == t.Prompt && slices.Equal(r.Command, t.Run.Args)
	}
	return r.Entry.Digest == digestOf(t)
}

type batch struct {
	*Project
	BatchOptions
	path string

	mu     sync.Mutex
	until  time.Time
	pauses int
}

func (b *batch) run(ctx context.Context, t settings.BatchTask) (Status, error) {
	w := Work{Agent: t.Agent, Command: t.Run.Args, Timeout: b.Timeout, batch: entryOf(b.path, t)}
	if t.Attempts != nil {
		w.Attempts = *t.Attempts
	}
	for {
		status, err := b.Show(t.Name)
		r, _ := b.read(t.Name)
		awaitsSync := status.State == Conflicted && len(r.Conflicts)+len(r.verdict().Failures()) == 0
		if (status.State == Passed || status.State == Merged || awaitsSync) && r.does(t) {
			return status, nil
		}
		if err := b.waitOut(ctx, t.Name); err != nil {
			return status, errors.New("the batch was stopped before it began")
		}
		if err != nil {
			first := w
			first.Prompt = t.Prompt
			status, err = b.start(ctx, t.Name, StartOptions{Work: first, Base: t.Base})
		} else {
			status, err = b.resumeWith(ctx, t, w)
		}
		if !b.backOff(errors.Is(err, errRateLimited)) {
			return status, err
		}
	}
}

// resumeWith passes on only what the file has changed, so that an agent that had finished is not run again.
func (b *batch) resumeWith(ctx context.Context, t settings.BatchTask, w Work) (Status, error) {
	r, err := b.read(t.Name)
	if err != nil {
		return Status{}, err
	}
	if (w.Agent == "" || w.Agent == r.Agent) && slices.Equal(w.Command, r.Command) {
		w.Agent, w.Command = "", nil
	}
	if t.Prompt != r.Prompt {
		w.Prompt = t.Prompt
	}
	return b.resume(ctx, t.Name, w)
}

func (b *batch) waitOut(ctx context.Context, name string) error {
	for ctx.Err() == nil {
		b.mu.Lock()
		left := time.Until(b.until)
		b.mu.Unlock()
		if left <= 0 {
			break
		}
		b.emit(Event{Task: name, Phase: "paused"})
		_ = pause(ctx, left)
	}
	return ctx.Err()
}

// backOff pauses the whole batch after a rate limit, and reports whether to try again.
func (b *batch) backOff(limited bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case !limited:
		b.pauses = 0
	case time.Now().Before(b.until): // another task has met the same limit
	case b.pauses == maxPauses:
		return false
	default:
		wait := cmp.Or(b.Pause, 30*time.Second) << b.pauses
		b.until, b.pauses = time.Now().Add(wait), b.pauses+1
		b.notice("")(fmt.Sprint("the provider is rate-limiting; the batch pauses for ", wait))
	}
	return limited
}
