package worktree

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/dirfd"
	"github.com/taskr-dev/taskr/worktree/internal/statcache"
)

// lfsFilterConfig lets git in the sandbox turn LFS files into pointers and back.
const lfsFilterConfig = `[filter "lfs"]
	clean = git-lfs clean -- %f
	smudge = git-lfs smudge -- %f
`

// Access is what a sandbox needs for git to work in the directory.
type Access struct {
	Write, Read []string
	// Pointers maps the path of each .git file to a file, outside the directory,
	// whose text leads to the matching sandbox git directory.
	Pointers map[string]string
}

// A repository is the directory itself or one of its populated submodules: a
// place where taskr keeps a .git file.
type repository struct {
	node *statcache.Node
	// prefix begins the paths of its files. It is empty for the directory itself.
	prefix string
	// meta holds its git directories.
	meta string
}

func (r repository) isSubmodule() bool { return r.prefix != "" }

// gitFile is the path of the .git file, relative to the directory.
func (r repository) gitFile() string { return r.prefix + ".git" }

func (r repository) sandboxGitDir() string { return filepath.Join(r.meta, "git") }

// hostGitDir exists only for a submodule. The directory itself is a linked worktree.
func (r repository) hostGitDir() string { return filepath.Join(r.meta, "host") }

// pointerFile has the text that the .git file is to have in the sandbox.
func (r repository) pointerFile() string { return filepath.Join(r.meta, "pointer") }

// commitFile names the commit for which a submodule's git directories were written.
func (r repository) commitFile() string { return filepath.Join(r.meta, "commit") }

// gitFileText returns the content of a .git file that leads to gitDir.
func gitFileText(gitDir string) string { return "gitdir: " + gitDir + "\n" }

func (d *Dir) topRepository() repository {
	return repository{node: &d.cache.Root, meta: d.Meta}
}

// repositories lists the directory itself and then its submodules, nested ones included.
func (d *Dir) repositories() []repository {
	all := []repository{d.topRepository()}
	// The list grows while it is walked, as submodules are found.
	for i := 0; i < len(all); i++ {
		all[i].node.Walk(all[i].prefix, func(prefix string, node *statcache.Node) {
			if !node.Populated {
				return
			}
			submodule := repository{node: node, prefix: prefix + node.Name + "/"}
			id := fmt.Sprintf("%.8x", sha256.Sum256([]byte(submodule.gitFile())))
			submodule.meta = filepath.Join(d.Meta, "modules", id)
			all = append(all, submodule)
		})
	}
	return all
}

// isMissing reports whether a submodule's directory is gone, or is no longer a directory.
func (r repository) isMissing(top dirfd.Dir) bool {
	if !r.isSubmodule() {
		return false
	}
	fd, err := top.OpenDir(dirPath(r.prefix))
	if err != nil {
		return true
	}
	fd.Close()
	return false
}

// GitDir returns the sandbox git directory.
func (d *Dir) GitDir() string {
	return d.topRepository().sandboxGitDir()
}

// WriteSandboxGit points the sandbox git directory at p, with an index of the
// last snapshot or sync. Its other branches, its stash and its settings stay.
func (d *Dir) WriteSandboxGit(p gitsafe.Private) error {
	p.Index = d.cache.Root.EncodeIndex()
	p.Config += d.filterConfig()
	p.Remotes = true
	p.Submodules = d.topRepository().submodulePaths()
	return d.writeGitDir(d.GitDir(), p)
}

func (d *Dir) filterConfig() string {
	if d.settings.Filters["lfs"] {
		return lfsFilterConfig
	}
	return ""
}

// submodulePaths lists the repository's own populated submodules.
func (r repository) submodulePaths() []string {
	var paths []string
	r.node.Walk("", func(prefix string, node *statcache.Node) {
		if node.Populated {
			paths = append(paths, prefix+node.Name)
		}
	})
	return paths
}

// writeGitDir creates or updates a git directory. If that fails, confined code
// has probably left something in the way, so the directory is moved and made anew.
func (d *Dir) writeGitDir(gitDir string, p gitsafe.Private) error {
	writeErr := d.Store.WritePrivate(gitDir, p)
	if writeErr == nil {
		return nil
	}
	broken := gitDir + ".broken"
	if err := RemoveAll(broken); err != nil {
		return fmt.Errorf("replace the git directory %s: %w", gitDir, err)
	}
	if err := os.Rename(gitDir, broken); err != nil {
		return fmt.Errorf("write the git directory %s: %w; then replace it: %w", gitDir, writeErr, err)
	}
	if err := d.Store.WritePrivate(gitDir, p); err != nil {
		return fmt.Errorf("write the git directory %s: %w", gitDir, err)
	}
	return nil
}

// writeSubmoduleGitDirs gives a submodule its two git directories, unless it has them at its commit.
func (d *Dir) writeSubmoduleGitDirs(r repository) error {
	commit := r.node.Hash
	if fileHolds(r.commitFile(), commit.String()) {
		return nil
	}
	p := gitsafe.Private{Head: commit, Index: r.node.EncodeIndex(), Config: gitsafe.NoHooks}
	if err := d.writeGitDir(r.hostGitDir(), p); err != nil {
		return err
	}
	p.Config += d.filterConfig()
	p.Submodules = r.submodulePaths()
	if err := d.writeGitDir(r.sandboxGitDir(), p); err != nil {
		return err
	}
	if err := replaceFile(r.commitFile(), []byte(commit.String())); err != nil {
		return fmt.Errorf("record the commit of submodule %s: %w", dirPath(r.prefix), err)
	}
	return nil
}

func (d *Dir) writeGitFile(top dirfd.Dir, r repository, text string) error {
	if err := top.WriteFile(r.gitFile(), []byte(text), 0o666); err != nil {
		return d.pathError("write", r.gitFile(), err)
	}
	return nil
}

// PrepareForSandbox readies the directory for a confined run. It rewrites the
// .git files so that they lead to the sandbox git directories, which works
// under every isolation. Afterwards [Dir.RestoreForHost] and [Dir.Link] make the
// directory safe for the user's git again.
func (d *Dir) PrepareForSandbox() (Access, error) {
	return d.prepareForSandbox(sandboxOptions{})
}

// PrepareForSandboxMounts is [Dir.PrepareForSandbox] for a sandbox that mounts
// [Access.Pointers] over the .git files. It leaves those files as they are, so
// the user's git keeps working in the directory during the run.
func (d *Dir) PrepareForSandboxMounts() (Access, error) {
	return d.prepareForSandbox(sandboxOptions{mountsPointers: true})
}

type sandboxOptions struct {
	mountsPointers bool
}

func (d *Dir) prepareForSandbox(options sandboxOptions) (Access, error) {
	top, err := dirfd.Open(d.Path)
	if err != nil {
		return Access{}, err
	}
	defer top.Close()
	d.releaseQuarantined(top)
	access := Access{Read: d.Store.Dirs(), Pointers: map[string]string{}}
	for _, r := range d.repositories() {
		if r.isMissing(top) {
			continue
		}
		if err := d.pointAtSandbox(top, r, options); err != nil {
			return Access{}, err
		}
		access.Write = append(access.Write, r.sandboxGitDir())
		access.Pointers[filepath.Join(d.Path, r.gitFile())] = r.pointerFile()
	}
	return access, nil
}

func (d *Dir) pointAtSandbox(top dirfd.Dir, r repository, options sandboxOptions) error {
	if r.isSubmodule() {
		if err := d.writeSubmoduleGitDirs(r); err != nil {
			return err
		}
	}
	text := gitFileText(r.sandboxGitDir())
	if !fileHolds(r.pointerFile(), text) {
		if err := replaceFile(r.pointerFile(), []byte(text)); err != nil {
			return fmt.Errorf("write the sandbox's .git file: %w", err)
		}
	}
	current := readText(top, r.gitFile())
	// A mount needs a file to cover, but any will do.
	canBeCovered := options.mountsPointers && current != ""
	if current == text || canBeCovered {
		return nil
	}
	return d.writeGitFile(top, r, text)
}

// Link makes the directory a linked worktree on branch, for the user's git. The
// Config's Repo must come from [gitsafe.Repo.Linked]. No confined run may be under way.
func (d *Dir) Link(branch string) error {
	top, err := dirfd.Open(d.Path)
	if err != nil {
		return err
	}
	defer top.Close()
	for _, r := range d.repositories() {
		if r.isMissing(top) {
			continue
		}
		if err := d.pointAtHost(top, r); err != nil {
			return err
		}
	}
	return d.Repo.Link(branch)
}

func (d *Dir) pointAtHost(top dirfd.Dir, r repository) error {
	gitDir := d.Repo.GitDir
	if r.isSubmodule() {
		if err := d.writeSubmoduleGitDirs(r); err != nil {
			return err
		}
		gitDir = r.hostGitDir()
		if err := d.Repo.DisableCommands(gitDir); err != nil {
			return err
		}
	}
	text := gitFileText(gitDir)
	if readText(top, r.gitFile()) == text {
		return nil
	}
	top.MakeAccessible(dirPath(r.prefix))
	return d.writeGitFile(top, r, text)
}

// WriteIndex makes the linked worktree's index say that the last snapshot or sync is committed.
func (d *Dir) WriteIndex() error {
	lock, err := d.Repo.LockIndex()
	if err != nil {
		return err
	}
	defer lock.Release()
	entries := d.cache.Root.IndexEntries()
	d.keepHidden(entries)
	if err := lock.Commit(gitsafe.EncodeIndex(entries)); err != nil {
		return fmt.Errorf("write the index of %s: %w", d.Path, err)
	}
	return nil
}
