package task

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
)

// quietTime lets an editor's save or a branch switch finish.
const quietTime = 80 * time.Millisecond

// Watch gates the checkout or a task again whenever its files change, until ctx
// ends. A run that is out of date is cancelled, and its verdict not reported.
func (p *Project) Watch(ctx context.Context, o GateOptions, report func(gate.Verdict, error)) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	o.Task, o.NoBase = cmp.Or(o.Task, p.inside), true
	var current gitsafe.Hash
	stop := func() {}
	defer func() { stop() }()
	for first := true; ; first = false {
		tree, dirs, err := p.look(ctx, o.Task)
		if err != nil && first {
			return err
		} else if err != nil && ctx.Err() == nil {
			stop()
			current = gitsafe.Hash{}
			report(gate.Verdict{}, err)
		}
		added, watchErr := watchAll(watcher, dirs)
		if watchErr != nil {
			return watchErr
		}
		if err == nil && tree != current {
			stop()
			current, stop = tree, p.gateInBackground(ctx, o, report)
			o.NoCache = false
		}
		// A new directory may have changed before it was watched.
		if !added && !awaitChange(ctx, watcher) {
			return nil
		}
	}
}

func (p *Project) gateInBackground(ctx context.Context, o GateOptions, report func(gate.Verdict, error)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if v, err := p.Gate(ctx, o); ctx.Err() == nil {
			report(v, err)
		}
	}()
	return func() { cancel(); <-done }
}

// look takes a snapshot, and returns the directories that it read.
func (p *Project) look(ctx context.Context, name string) (tree gitsafe.Hash, dirs []string, err error) {
	if name != "" {
		t, err := p.open(name)
		if err != nil {
			return tree, nil, err
		}
		defer t.close()
		tree, err = t.current()
		return tree, t.worktree().Dirs(), err
	}
	s, err := p.newCheckoutSite(&config{repo: p.repo})
	if err != nil {
		return tree, nil, err
	}
	defer s.close()
	err = s.holdCheckout(ctx, false)
	return s.tree, s.checkoutDir().Dirs(), err
}

func watchAll(watcher *fsnotify.Watcher, dirs []string) (added bool, err error) {
	watched := map[string]bool{}
	for _, dir := range watcher.WatchList() {
		watched[dir] = true
	}
	for _, dir := range dirs {
		if watched[dir] {
			continue
		}
		err := watcher.Add(dir)
		if added = added || err == nil; errors.Is(err, unix.ENOSPC) {
			return false, failure("there are more directories than the kernel lets you watch", "raise the sysctl fs.inotify.max_user_watches")
		}
	}
	return added, nil
}

// awaitChange returns false once ctx has ended.
func awaitChange(ctx context.Context, watcher *fsnotify.Watcher) bool {
	var quiet, overdue <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return false
		case <-quiet:
			return true
		case <-overdue: // something ignored, such as a log, never stops changing
			return true
		case _, open := <-watcher.Errors: // events were lost, which counts as a change
			if !open {
				return false
			}
		case event := <-watcher.Events:
			if filepath.Base(event.Name) == ".git" {
				continue
			}
		}
		if quiet = time.After(quietTime); overdue == nil {
			overdue = time.After(time.Second)
		}
	}
}
