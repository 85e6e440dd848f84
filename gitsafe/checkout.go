package gitsafe

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe/internal/refs"
)

// Checkout is one of a repository's worktrees.
type Checkout struct {
	Root, GitDir string
	// Branch is the full name of the ref checked out there. If HEAD is
	// detached, it is the commit's hash.
	Branch string
}

// Checkouts lists the repository's worktrees, apart from those made by [Repo.Link].
func (r *Repo) Checkouts() []Checkout {
	var checkouts []Checkout
	if root := r.mainRoot(); root != "" {
		checkouts = append(checkouts, readCheckout(root, r.CommonDir))
	}
	for _, entry := range listOptional(r.worktreesDir()) {
		if strings.HasPrefix(entry.Name(), linkPrefix) {
			continue
		}
		gitDir := filepath.Join(r.worktreesDir(), entry.Name())
		if root := rootOf(gitDir); root != "" {
			checkouts = append(checkouts, readCheckout(root, gitDir))
		}
	}
	return checkouts
}

// mainRoot returns the root of the main worktree, or "" in a bare repository.
func (r *Repo) mainRoot() string {
	if r.isMainWorktree() {
		return r.Root
	}
	if configured := r.config.Values["core.worktree"]; configured != "" {
		return realPath(r.CommonDir, configured)
	}
	if r.config.IsTrue("core.bare") {
		return ""
	}
	return rootOf(r.CommonDir)
}

func readCheckout(root, gitDir string) Checkout {
	head := readLine(filepath.Join(gitDir, "HEAD"))
	return Checkout{Root: root, GitDir: gitDir, Branch: strings.TrimPrefix(head, refs.SymbolicPrefix)}
}

// At returns the view from another of the repository's checkouts.
func (r *Repo) At(c Checkout) *Repo {
	other := &Repo{Root: c.Root, GitDir: c.GitDir, CommonDir: r.CommonDir, Notice: r.Notice, env: r.env}
	other.loadConfig()
	return other
}

// Busy names the operation that is under way in the checkout, if any.
func (r *Repo) Busy() string { return operationInProgress(r.GitDir) }

// operationInProgress recognises an unfinished git command by the file that it leaves.
func operationInProgress(gitDir string) string {
	markers := []struct{ file, operation string }{
		{"MERGE_HEAD", "merge"},
		{"rebase-merge", "rebase"},
		{"rebase-apply/applying", "am"},
		{"rebase-apply", "rebase"},
		{"CHERRY_PICK_HEAD", "cherry-pick"},
		{"REVERT_HEAD", "revert"},
		// Between the commits of a series. Either command continues or aborts both kinds.
		{"sequencer/todo", "cherry-pick"},
		{"BISECT_LOG", "bisect"},
	}
	for _, marker := range markers {
		if exists(filepath.Join(gitDir, marker.file)) {
			return marker.operation
		}
	}
	return ""
}

// Rebasing returns the full name of the branch that is being rebased in the checkout, if any.
func (c Checkout) Rebasing() string {
	return cmp.Or(
		readLine(filepath.Join(c.GitDir, "rebase-merge", "head-name")),
		readLine(filepath.Join(c.GitDir, "rebase-apply", "head-name")),
	)
}
