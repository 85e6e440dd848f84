package gatedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/layer"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// checkout puts one subject into a gate checkout. It is what package gate sees
// of one, as a gate.Workbench, and is used only while the checkout's lock is held.
type checkout struct {
	dir     *Dir
	path    statedir.GateDir
	config  *config.Config
	subject Subject
	// isOwn is set if the subject has only the user's own code.
	isOwn bool
	// report takes the progress of the shared layers that are built for it.
	report event.Reporter
	work   *worktree.Dir
	// mark, lower and overlays are set by attach, as far as the checkout began from a layer.
	mark     layer.Mark
	lower    *layer.Layer
	overlays *confine.Overlays
	// neededStrays are the files of needed gates that are neither tracked nor ignored.
	neededStrays map[string]bool
}

var _ gate.Workbench = (*checkout)(nil)

// newCheckout returns the checkout at a path that has been claimed. It must be closed before the claim is released.
func (d *Dir) newCheckout(path statedir.GateDir, isOwn bool, c *config.Config, subject Subject) *checkout {
	return &checkout{dir: d, path: path, isOwn: isOwn, config: c, subject: subject, report: d.pool.Events.For(subject.Task)}
}

func (c *checkout) worktreeConfig() worktree.Config {
	pool := c.dir.pool
	return worktree.Config{
		Repo:           c.config.Checkout(),
		Store:          c.dir.objects,
		Path:           c.workPath(),
		Shown:          c.path.Sandbox().Work(),
		Meta:           c.path.Sandbox().Meta(),
		Limits:         pool.User.SnapshotLimits(),
		Exclude:        c.config.CopyPaths(),
		MissingObjects: pool.Dir.MissingObjects(),
		Notice:         pool.Events.For(c.subject.Task).Notice,
	}
}

func (c *checkout) worktree() *worktree.Dir {
	if c.work == nil {
		c.work = worktree.Open(c.worktreeConfig())
	}
	return c.work
}

// Reset removes the files, the private home and the caches.
func (c *checkout) Reset() error {
	c.close()
	return c.dir.pool.Dir.Trash().Discard(c.path.Contents()...)
}

// Sync writes the subject's files and git directory, and returns the sandbox around them.
func (c *checkout) Sync() (*confine.Sandbox, error) {
	if err := c.resetIfFetched(); err != nil {
		return nil, err
	}
	if err := c.attach(); err != nil {
		return nil, err
	}
	files := c.worktree()
	if err := files.Sync(c.subject.Tree); err != nil {
		return nil, fmt.Errorf("write the gate checkout: %w", err)
	}
	if err := c.showAsCommitted(); err != nil {
		return nil, err
	}
	for _, file := range c.config.Copies() {
		if err := file.Put(files, c.subject.Tree); err != nil {
			return nil, err
		}
	}
	git, err := files.PrepareForSandbox()
	if err != nil {
		return nil, err
	}
	layout, err := c.config.TaskLayout(c.path.Sandbox(), c.mark, git, c.subject.Task, max(c.subject.Attempt, 1))
	if err != nil {
		return nil, err
	}
	layout.Alias = c.pathInSandbox()
	layout.Overlays = c.overlays
	for i, pin := range layout.Pins {
		// Inside, the overlay lies at the checkout's own path.
		name, _ := statedir.Below(filepath.Clean(c.workPath()), pin.Target)
		layout.Pins[i].Target = filepath.Join(layout.Dir, name)
	}
	return c.config.Policy().Sandbox(layout)
}

// resetIfFetched starts afresh if the user has fetched a submodule's commit or an
// LFS object that the checkout had to do without. A sync would leave its place empty.
func (c *checkout) resetIfFetched() error {
	fetched := worktree.FetchedSince(c.worktreeConfig())
	marker := c.path.FetchedMarker()
	known, err := os.ReadFile(marker)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read the gate checkout's state: %w", err)
	}
	if string(known) == fetched {
		return nil
	}
	if err := c.Reset(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(marker), 0o700); err != nil {
		return fmt.Errorf("make the gate checkout: %w", err)
	}
	return statedir.WriteFile(marker, []byte(fetched), 0o600)
}

// showAsCommitted writes a git directory in which HEAD and the index have the subject's tree.
func (c *checkout) showAsCommitted() error {
	head, err := c.head()
	if err != nil {
		return err
	}
	return c.writeGitDir(head)
}

// Stage writes a git directory in which HEAD is the base, and the index has the subject's tree.
func (c *checkout) Stage() error {
	// The index is made from what the last sync or restore wrote.
	if err := c.worktree().Restore(c.subject.Tree); err != nil {
		return err
	}
	return c.writeGitDir(c.subject.Base)
}

func (c *checkout) writeGitDir(head gitsafe.Hash) error {
	refs, err := history.SandboxRefs(c.dir.pool.Repo, c.subject.Target)
	if err != nil {
		return err
	}
	if err := c.worktree().WriteSandboxGit(gitsafe.Private{Head: head, Refs: refs}); err != nil {
		return fmt.Errorf("write the gate checkout's git directory: %w", err)
	}
	return nil
}

// head returns a commit of the subject's tree, so that git in the sandbox finds nothing uncommitted.
func (c *checkout) head() (gitsafe.Hash, error) {
	tree, err := history.TreeOf(c.dir.objects, c.subject.Commit)
	if err != nil || tree == c.subject.Tree {
		return c.subject.Commit, err
	}
	commit := gitsafe.Commit{Tree: c.subject.Tree, Message: "Uncommitted changes"}
	if !c.subject.Commit.IsZero() {
		commit.Parents = []gitsafe.Hash{c.subject.Commit}
	}
	return c.dir.objects.WriteCommit(commit)
}

// pathInSandbox is where gates see the files. Some tools, such as Express's
// sendFile, skip every file below a hidden directory like ~/.local, so where
// there are mounts the path gets another name.
func (c *checkout) pathInSandbox() string {
	path := c.path.Sandbox().Work()
	if c.config.Policy().Isolation() != confine.Full {
		return path
	}
	if c.mark.HasFixedPaths {
		return statedir.FixedPaths.Work()
	}
	return strings.ReplaceAll(path, "/.", "/_")
}

// Drift reports whether a gate has touched a tracked file, and counts the further files that it left.
func (c *checkout) Drift() (tracked bool, strays int, err error) {
	drift, err := c.worktree().Drift()
	return drift.Tracked, drift.Strays, err
}

// Restore puts the tracked files back, and git's HEAD and index.
func (c *checkout) Restore() error {
	if err := c.worktree().Restore(c.subject.Tree); err != nil {
		return err
	}
	return c.showAsCommitted()
}
