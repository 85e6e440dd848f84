package task

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/worktree"
)

// Garbage is something that can be made again, or whose work has landed.
type Garbage struct {
	What  string `json:"what"`
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

// GCOptions limit a collection.
type GCOptions struct {
	DryRun bool
	// OlderThan spares what was used more recently.
	OlderThan time.Duration
}

type collector struct {
	*Project
	GCOptions
	found []Garbage
	errs  []error
}

// GC reclaims merged tasks, idle gate checkouts, caches, build output and old
// logs. It touches nothing that is in use, and no work that has not landed.
func (p *Project) GC(o GCOptions) ([]Garbage, error) {
	c := &collector{Project: p, GCOptions: o, found: []Garbage{}}
	tasks, err := p.List()
	if err != nil {
		return nil, err
	}
	for _, status := range tasks {
		if status.Problem == "" && c.old(p.taskDir(status.Name)+"/record.json", 0) {
			c.task(status.Name)
		}
	}
	for _, path := range slices.Concat(c.children("checkouts"), c.children("revs")) {
		c.site("gate checkout", path, "logs", "passes")
	}
	// The user's snapshots are in use for as long as any command is.
	if release, err := p.locks.Try("snapshots"); err == nil {
		for _, path := range slices.Concat(c.children("checkouts"), c.children("revs")) {
			if c.OlderThan == 0 || !exists(path+"/work") {
				c.take("snapshots", path, path+"/snapshot", path+"/objects")
			}
		}
		release()
	}
	aged := func(dir string, age time.Duration) []string {
		return slices.DeleteFunc(c.children(dir), func(path string) bool { return !c.old(path, age) })
	}
	c.take("passes older than 30 days", p.dir+"/verdicts", aged("verdicts", 30*24*time.Hour)...)
	c.take("scratch directories", p.dir+"/scratch", aged("scratch", time.Hour)...)
	return c.found, errors.Join(c.errs...)
}

func (c *collector) children(dir string) []string {
	entries, _ := os.ReadDir(filepath.Join(c.dir, dir))
	var paths []string
	for _, entry := range entries {
		paths = append(paths, filepath.Join(c.dir, dir, entry.Name()))
	}
	return paths
}

func (c *collector) old(path string, age time.Duration) bool {
	info, err := os.Lstat(path)
	return err == nil && time.Since(info.ModTime()) >= max(age, c.OlderThan)
}

// take removes paths, in order, and reports them as one item.
func (c *collector) take(what, shown string, paths ...string) {
	item := Garbage{What: what, Path: shown}
	for _, path := range paths {
		if item.Bytes += worktree.Size(path); !c.DryRun {
			c.errs = append(c.errs, worktree.RemoveAll(path))
		}
	}
	if item.Bytes > 0 {
		c.found = append(c.found, item)
	}
}

func (c *collector) site(what, path string, more ...string) {
	release, err := c.locks.Try("site " + path)
	if err != nil {
		return
	}
	defer release()
	if c.old(path, 0) {
		c.take(what, path, under(path, append(siteParts(), more...))...)
	}
}

func under(dir string, names []string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(dir, name)
	}
	return paths
}

func (c *collector) task(name string) {
	t, err := c.own(name)
	if err != nil {
		return
	}
	merged := false
	err = t.locked(func() error {
		if t.busy() {
			return nil
		}
		if err := t.settle(); err != nil {
			return err
		}
		if merged = t.State == Merged; merged {
			return nil
		}
		return c.trim(t)
	})
	if t.close(); err != nil {
		t.say("left alone: " + err.Error())
	} else if merged {
		c.found = append(c.found, Garbage{"merged task " + name, t.path, worktree.Size(t.path)})
		if !c.DryRun {
			_, err := c.Remove(name)
			c.errs = append(c.errs, err)
		}
	}
}

// trim takes from an unmerged task what its tools can make again. Small ignored
// files stay: they are more often somebody's notes or settings than build output.
func (c *collector) trim(t *handle) error {
	c.site("gate checkout of "+t.Name, t.path+"/gate", "passes")
	ignored, err := t.worktree().Ignored()
	if err != nil {
		return err
	}
	output := slices.DeleteFunc(under(t.path+"/work", ignored), func(path string) bool {
		copied := func(name string) bool { return strings.HasPrefix(t.path+"/work/"+name+"/", path+"/") }
		return worktree.Size(path) < 1<<20 || slices.ContainsFunc(t.Copied, copied)
	})
	before := len(c.found)
	c.take("build output of "+t.Name, t.path+"/work", output...)
	// Only names directly in the home: anything deeper could lie behind a link.
	caches := under(t.path+"/home", []string{".taskr-caches", ".cache", ".npm", ".cargo", ".m2", ".gradle", "go", "venv"})
	c.take("caches of "+t.Name, t.path, append(caches, t.path+"/layers")...)
	if len(c.found) == before || c.DryRun {
		return nil
	}
	t.SetupKey = ""
	return t.save()
}
