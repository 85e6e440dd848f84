package worktree

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
)

// RestoreForHost takes away what would make the user's git, run in a subdirectory, obey
// a configuration that confined code wrote: nested .git entries, and the HEAD
// of bare repositories that are not as the tree trusted has them. The next
// [Dir.PrepareForSandbox] puts them back, since build tools keep their clones among the
// ignored files. No confined run may be under way.
func (d *Dir) RestoreForHost(trusted gitsafe.Hash) error {
	if err := os.Chmod(d.Path, 0o755); err != nil {
		return err
	}
	top, err := openRoot(d.Path)
	if err != nil {
		return err
	}
	defer top.close()
	own := map[string]bool{}
	for _, f := range d.faces() {
		own[f.path] = true
	}
	w := &disarmer{Dir: d, top: top, own: own, trusted: trusted, workers: newPool()}
	w.workers.Go(func() error { return w.directory(top, ".", "") })
	return w.workers.Wait()
}

type disarmer struct {
	*Dir
	top     handle
	own     map[string]bool
	trusted gitsafe.Hash
	workers *pool
}

func (w *disarmer) directory(parent handle, name, prefix string) error {
	dir, err := parent.dir(name)
	if stat := new(unix.Stat_t); err != nil || dir.stat(".", stat) != nil {
		dir.close()
		parent.unlock(name)
		dir, err = parent.dir(name)
	}
	if err != nil {
		return &fs.PathError{Op: "open", Path: filepath.Join(w.Path, prefix), Err: err}
	}
	job := func() error {
		defer dir.close()
		return w.inspect(dir, prefix)
	}
	return w.workers.run(job)
}

func (w *disarmer) inspect(dir handle, prefix string) error {
	entries, err := dir.entries()
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
	}
	bare := !w.own[prefix+".git"] && has("HEAD") && (has("commondir") || has("objects") && has("refs")) && !w.untouched(prefix)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case err != nil:
			return err
		case name == ".git" && w.own[prefix+name] && !entry.IsDir():
		case name == ".git", name == "HEAD" && bare:
			err = w.hold(dir, prefix+name)
		case entry.Type() == fs.ModeNamedPipe && strings.HasPrefix(name, ".git"): // git would wait for its rules for ever
			_ = dir.remove(name)
		case entry.IsDir():
			err = w.directory(dir, name, prefix+name+"/")
		}
	}
	return err
}

// untouched reports whether a bare repository's settings and hooks are the user's own, as a test fixture's are.
func (w *disarmer) untouched(prefix string) bool {
	if head, _ := w.Store.Lookup(w.trusted, prefix+"HEAD"); head.Mode == 0 {
		return false
	}
	paths := []string{"config", "config.worktree", "commondir", "hooks"}
	if hooks, err := w.top.dir(prefix + "hooks"); err == nil {
		names, _ := hooks.names()
		hooks.close()
		for paths = paths[:3]; len(names) > 0; names = names[1:] {
			paths = append(paths, "hooks/"+names[0])
		}
	}
	return !slices.ContainsFunc(paths, func(path string) bool {
		want, _ := w.Store.Lookup(w.trusted, prefix+path)
		have, _, err := w.digest(w.top, prefix+path, gitsafe.Regular, want.Hash, conversion{}, false)
		return !os.IsNotExist(err) && (err != nil || have != want.Hash)
	})
}

func (w *disarmer) hold(dir handle, path string) error {
	held := w.Meta + "/held/" + rand.Text()
	if err := os.MkdirAll(held, 0o700); err != nil {
		return err
	}
	if !w.own[path] {
		if err := os.WriteFile(held+"/path", []byte(path), 0o600); err != nil {
			return err
		}
	}
	if !w.newScan(w.top).excluded(filepath.Dir(path), true) {
		w.notice("held", "moved "+path+" aside, so that your git does not take it for a repository; the files beside it count as ordinary ones")
	}
	_ = unix.Fchmod(int(dir), 0o755)
	dir.unlock(filepath.Base(path))
	return unix.Renameat(int(dir), filepath.Base(path), unix.AT_FDCWD, held+"/entry")
}

func (d *Dir) giveBack(top handle) {
	entries, _ := os.ReadDir(d.Meta + "/held")
	for _, entry := range entries {
		held := d.Meta + "/held/" + entry.Name()
		data, _ := os.ReadFile(held + "/path")
		path := string(data)
		if !strings.Contains(path, "/") {
			continue
		}
		if dir, err := top.parent(path, false); err == nil {
			if unix.Renameat2(unix.AT_FDCWD, held+"/entry", int(dir), filepath.Base(path), unix.RENAME_NOREPLACE) == nil {
				_ = RemoveAll(held)
			}
			dir.close()
		}
	}
}
