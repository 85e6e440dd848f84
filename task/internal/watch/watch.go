// Package watch does something again whenever the files of a tree change.
package watch

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/problem"
)

const (
	// quietTime lets an editor's save or a branch switch finish.
	quietTime = 80 * time.Millisecond
	// longestWait is for when something ignored, such as a log, never stops changing.
	longestWait = time.Second
)

// Loop says what to watch, and what to do.
type Loop struct {
	// Look returns the tree of the files as they are, and the directories that it read.
	Look func(context.Context) (tree gitsafe.Hash, dirs []string, err error)
	// Act is called for each new tree, one call at a time. Its context ends once that tree is out of date.
	Act func(context.Context)
	// Complain is told if Look fails after the first time. The loop goes on.
	Complain func(error)
}

// Run watches until ctx ends.
func (l Loop) Run(ctx context.Context) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watch for changes: %w", err)
	}
	defer watcher.Close()
	var current gitsafe.Hash
	stop := func() {}
	defer func() { stop() }()
	for first := true; ; first = false {
		tree, dirs, lookErr := l.Look(ctx)
		if lookErr != nil && first {
			return lookErr
		}
		if ctx.Err() != nil {
			return nil
		}
		added, err := watchAll(watcher, dirs)
		if err != nil {
			return err
		}
		if lookErr != nil {
			stop()
			current = gitsafe.Hash{}
			l.Complain(lookErr)
		} else if tree != current {
			stop()
			current = tree
			stop = inBackground(ctx, l.Act)
		}
		// A new directory may have changed before it was watched, so then look again at once.
		if !added && !awaitChange(ctx, watcher) {
			return nil
		}
	}
}

// inBackground starts act. Stop ends its context, and waits for it.
func inBackground(ctx context.Context, act func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		act(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}

// watchAll reports whether any of the directories is new to the watcher.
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
		if errors.Is(err, unix.ENOSPC) {
			return false, problem.Failure("there are more directories than the kernel lets you watch", "raise the sysctl fs.inotify.max_user_watches")
		}
		// Any other failure means that the directory has gone again, which its parent reports.
		if err == nil {
			added = true
		}
	}
	return added, nil
}

// awaitChange returns true once files have changed and come to rest, and false once ctx has ended.
func awaitChange(ctx context.Context, watcher *fsnotify.Watcher) bool {
	var quiet, overdue <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return false
		case <-quiet:
			return true
		case <-overdue:
			return true
		case _, open := <-watcher.Errors: // events were lost, which counts as a change
			if !open {
				return false
			}
		case change := <-watcher.Events:
			if filepath.Base(change.Name) == ".git" {
				continue
			}
		}
		quiet = time.After(quietTime)
		if overdue == nil {
			overdue = time.After(longestWait)
		}
	}
}
