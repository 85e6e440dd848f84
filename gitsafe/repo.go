package gitsafe

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe/internal/config"
)

// Repo is one checkout's view of a repository. Its paths are free of links.
type Repo struct {
	// Root is the checkout, or empty in a bare repository.
	Root string
	// GitDir holds this checkout's HEAD and index, and CommonDir what all
	// checkouts share. In the main checkout they are the same.
	GitDir, CommonDir string
	// Notice, if set, is told when a write has to wait for one of git's locks.
	Notice func(text string)

	env    map[string]string
	config config.Config
}

// Discover finds the repository around dir, as git does. Environ supplies HOME,
// an identity, and the GIT_DIR and GIT_INDEX_FILE of hooks and aliases.
// Never point it at a directory that confined code can write.
func Discover(dir string, environ []string) (*Repo, error) {
	r := &Repo{env: parseEnviron(environ)}
	dir = realPath("", dir)
	checkout, found := r.checkoutFromEnv(dir)
	if !found {
		checkout, found = checkoutAround(dir)
	}
	if !found {
		return nil, &RepoError{
			Problem: dir + " is not in a git repository",
			Remedy:  "change to one, or run `git init` and make a first commit",
		}
	}
	r.Root = checkout.Root
	r.GitDir = checkout.GitDir
	r.CommonDir = commonDirOf(checkout.GitDir)
	r.loadConfig()

	isBare := r.isMainWorktree() && r.config.IsTrue("core.bare")
	if isBare && r.env["GIT_WORK_TREE"] == "" {
		r.Root = ""
	}
	return r, r.checkFormat()
}

func parseEnviron(environ []string) map[string]string {
	env := map[string]string{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	return env
}

// checkoutFromEnv returns the checkout that GIT_DIR and GIT_WORK_TREE name for
// a command that runs in dir.
func (r *Repo) checkoutFromEnv(dir string) (Checkout, bool) {
	if r.env["GIT_DIR"] == "" {
		return Checkout{}, false
	}
	gitDir := realPath(dir, r.env["GIT_DIR"])
	if !isGitDir(gitDir) {
		return Checkout{}, false
	}
	if workTree := r.env["GIT_WORK_TREE"]; workTree != "" {
		return Checkout{Root: realPath(dir, workTree), GitDir: gitDir}, true
	}
	return Checkout{Root: cmp.Or(rootOf(gitDir), dir), GitDir: gitDir}, true
}

// checkoutAround searches dir and its parents for a checkout or a git directory.
func checkoutAround(dir string) (Checkout, bool) {
	for {
		if gitDir := gitDirOf(dir); gitDir != "" {
			return Checkout{Root: dir, GitDir: gitDir}, true
		}
		if isGitDir(dir) {
			return Checkout{Root: rootOf(dir), GitDir: dir}, true
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return Checkout{}, false
		}
		dir = parent
	}
}

func isGitDir(dir string) bool {
	has := func(name string) bool { return exists(filepath.Join(dir, name)) }
	if !has("HEAD") {
		return false
	}
	if has("commondir") {
		return true
	}
	return has("objects") && has("refs")
}

// gitDirOf returns the git directory of the checkout at root, or "" if root is
// no checkout. Its .git is that directory, or a file that points to it.
func gitDirOf(root string) string {
	dir := filepath.Join(root, ".git")
	if target, ok := strings.CutPrefix(readLine(dir), "gitdir: "); ok {
		dir = target
	}
	dir = realPath(root, dir)
	if !isGitDir(dir) {
		return ""
	}
	return dir
}

// rootOf returns the checkout of a git directory, or "" if it has none.
func rootOf(gitDir string) string {
	if dotGit := readLine(filepath.Join(gitDir, "gitdir")); dotGit != "" {
		return realPath(gitDir, filepath.Dir(dotGit))
	}
	if filepath.Base(gitDir) == ".git" {
		return filepath.Dir(gitDir)
	}
	return ""
}

func commonDirOf(gitDir string) string {
	if common := readLine(filepath.Join(gitDir, "commondir")); common != "" {
		return realPath(gitDir, common)
	}
	return gitDir
}

// checkFormat refuses a repository that stores objects or refs in a way that taskr cannot read.
func (r *Repo) checkFormat() error {
	if format := r.config.Values["extensions.objectformat"]; format != "" && format != "sha1" {
		return &RepoError{
			Problem: fmt.Sprintf("the repository names its objects with %s, and taskr reads only SHA-1", format),
			Remedy:  "use a SHA-1 repository",
		}
	}
	if storage := r.config.Values["extensions.refstorage"]; storage != "" && storage != "files" {
		return &RepoError{
			Problem: fmt.Sprintf("the repository keeps its refs in a %s, which taskr cannot read", storage),
			Remedy:  "run `git refs migrate --ref-format=files`",
		}
	}
	return nil
}

// SubmoduleHead returns the commit that is checked out at root, and whether
// root is a checkout at all. The commit is zero if HEAD is unborn or damaged.
// It is for the user's own checkout; see [Discover].
func SubmoduleHead(root string) (Hash, bool) {
	if gitDirOf(root) == "" {
		return Hash{}, false
	}
	r, err := Discover(root, nil)
	if err != nil {
		return Hash{}, false
	}
	head, err := r.Ref("HEAD")
	if err != nil {
		return Hash{}, true
	}
	return head, true
}
