package gitsafe

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe/internal/config"
)

// Repo is one checkout's view of a repository. Its paths are free of links.
type Repo struct {
	// Root is the checkout, or empty in a bare repository.
	Root              string
	GitDir, CommonDir string

	env    map[string]string
	config config.Config
}

// Discover finds the repository around dir, as git does. Environ supplies HOME,
// an identity, and the GIT_DIR and GIT_INDEX_FILE of hooks and aliases.
// Never point it at a directory that confined code can write.
func Discover(dir string, environ []string) (*Repo, error) {
	r := &Repo{env: map[string]string{}}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		r.env[name] = value
	}
	dir = resolved("", dir)
	if gitDir := resolved(dir, r.env["GIT_DIR"]); r.env["GIT_DIR"] != "" && isGitDir(gitDir) {
		r.GitDir, r.Root = gitDir, cmp.Or(rootOf(gitDir), dir)
		if tree := r.env["GIT_WORK_TREE"]; tree != "" {
			r.Root = resolved(dir, tree)
		}
	}
	for at := dir; r.GitDir == ""; at = filepath.Dir(at) {
		switch gitDir := gitDirOf(at); {
		case gitDir != "":
			r.GitDir, r.Root = gitDir, at
		case isGitDir(at):
			r.GitDir, r.Root = at, rootOf(at)
		case at == filepath.Dir(at):
			return nil, &RepoError{dir + " is not in a git repository", "change to one, or run `git init` and make a first commit"}
		}
	}
	r.CommonDir = r.GitDir
	if common := readLine(r.GitDir + "/commondir"); common != "" {
		r.CommonDir = resolved(r.GitDir, common)
	}
	r.loadConfig()
	if r.GitDir == r.CommonDir && r.config.Bool("core.bare", false) && r.env["GIT_WORK_TREE"] == "" {
		r.Root = ""
	}
	return r, r.checkFormat()
}

// resolved makes a path absolute, from dir, and free of links.
func resolved(dir, path string) string {
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(dir, path))
	}
	target, _ := filepath.EvalSymlinks(path)
	return cmp.Or(target, path)
}

func readLine(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimRight(string(data), "\r\n")
}

func exists(path string) bool { _, err := os.Lstat(path); return err == nil }

func isGitDir(dir string) bool {
	return exists(dir+"/HEAD") && (exists(dir+"/commondir") || exists(dir+"/objects") && exists(dir+"/refs"))
}

func gitDirOf(root string) string {
	dir := root + "/.git"
	if target, ok := strings.CutPrefix(readLine(dir), "gitdir: "); ok {
		dir = target
	}
	if dir = resolved(root, dir); isGitDir(dir) {
		return dir
	}
	return ""
}

func rootOf(gitDir string) string {
	if pointer := readLine(gitDir + "/gitdir"); pointer != "" {
		return resolved(gitDir, filepath.Dir(pointer))
	}
	if filepath.Base(gitDir) == ".git" {
		return filepath.Dir(gitDir)
	}
	return ""
}

// SubmoduleHead returns the commit checked out in the repository at root, if
// that is one. It is for the user's own checkout.
func SubmoduleHead(root string) (Hash, bool) {
	if gitDirOf(root) == "" {
		return Hash{}, false
	}
	r, err := Discover(root, nil)
	if err != nil {
		return Hash{}, false
	}
	h, _ := r.Ref("HEAD")
	return h, true
}

func (r *Repo) checkFormat() error {
	if format := r.config.Values["extensions.objectformat"]; format != "" && format != "sha1" {
		return &RepoError{"the repository names its objects with " + format + ", and taskr reads only SHA-1", "use a SHA-1 repository"}
	}
	if storage := r.config.Values["extensions.refstorage"]; storage != "" && storage != "files" {
		return &RepoError{"the repository keeps its refs in a " + storage + ", which taskr cannot read", "run `git refs migrate --ref-format=files`"}
	}
	return nil
}

// Checkout is one of a repository's worktrees.
type Checkout struct {
	Root, GitDir string
	// Branch is the full name of the ref checked out there, if any.
	Branch string
}

// Checkouts lists the repository's worktrees, apart from those made by [Repo.Link].
func (r *Repo) Checkouts() []Checkout {
	var all []Checkout
	add := func(root, gitDir string) {
		if root != "" {
			branch, _ := strings.CutPrefix(readLine(gitDir+"/HEAD"), "ref: ")
			all = append(all, Checkout{root, gitDir, branch})
		}
	}
	switch tree := r.config.Values["core.worktree"]; {
	case r.GitDir == r.CommonDir:
		add(r.Root, r.GitDir)
	case tree != "":
		add(resolved(r.CommonDir, tree), r.CommonDir)
	case !r.config.Bool("core.bare", false):
		add(rootOf(r.CommonDir), r.CommonDir)
	}
	entries, _ := os.ReadDir(r.CommonDir + "/worktrees")
	for _, entry := range entries {
		if gitDir := r.CommonDir + "/worktrees/" + entry.Name(); !strings.HasPrefix(entry.Name(), linkPrefix) {
			add(rootOf(gitDir), gitDir)
		}
	}
	return all
}

// At returns the view from another of the repository's checkouts.
func (r *Repo) At(c Checkout) *Repo {
	other := &Repo{Root: c.Root, GitDir: c.GitDir, CommonDir: r.CommonDir, env: r.env}
	other.loadConfig()
	return other
}

// Busy names the operation that is under way in the checkout, if any.
func (r *Repo) Busy() string { return busy(r.GitDir) }

func busy(gitDir string) string {
	for _, marker := range [][2]string{
		{"MERGE_HEAD", "merge"}, {"rebase-merge", "rebase"}, {"rebase-apply/applying", "am"}, {"rebase-apply", "rebase"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
	} {
		if exists(gitDir + "/" + marker[0]) {
			return marker[1]
		}
	}
	return ""
}

// Rebasing returns the full name of the branch that is being rebased in the checkout, if any.
func (c Checkout) Rebasing() string {
	return cmp.Or(readLine(c.GitDir+"/rebase-merge/head-name"), readLine(c.GitDir+"/rebase-apply/head-name"))
}
