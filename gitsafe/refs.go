package gitsafe

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/taskr-dev/taskr/gitsafe/internal/refs"
)

// CheckBranchName applies the rules of git check-ref-format --branch.
func CheckBranchName(name string) error {
	// These would make valid refs, but mean something else on git's command line.
	ambiguous := name == "HEAD" || name == "@" || strings.HasPrefix(name, "-")
	if ambiguous || !refs.ValidName(plumbing.NewBranchReferenceName(name)) {
		return &RepoError{
			Problem: fmt.Sprintf("%q is not a valid branch name", name),
			Remedy:  "use letters, digits, and - _ . / between them",
		}
	}
	return nil
}

// shortBranchName turns refs/heads/NAME into NAME, and leaves any other name as it is.
func shortBranchName(name string) string { return strings.TrimPrefix(name, "refs/heads/") }

// Branch returns the full name of the branch checked out, or "" if HEAD is
// detached or cannot be read.
func (r *Repo) Branch() string {
	head, err := r.refStorage().Reference(plumbing.HEAD)
	if err != nil {
		return ""
	}
	return head.Target().String()
}

// Ref returns what HEAD or a full ref name points to, or zero if it does not exist.
func (r *Repo) Ref(name string) (Hash, error) {
	id, err := r.refStorage().Resolve(plumbing.ReferenceName(name))
	return Hash(id), err
}

// Refs returns the refs below a prefix that ends in a slash. Damaged ones are left out.
func (r *Repo) Refs(prefix string) (map[string]Hash, error) {
	found := map[string]Hash{}
	err := r.refStorage().Each(prefix, func(name plumbing.ReferenceName, id plumbing.Hash) {
		found[name.String()] = Hash(id)
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// CheckFree reports a ref that stands in the way of creating name. Refs are
// files, so git cannot have both a and a/b.
func (r *Repo) CheckFree(name string) error {
	for _, other := range refAndParents(name) {
		h, err := r.Ref(other)
		if err != nil {
			return err
		}
		if !h.IsZero() {
			return nameTaken(name, other)
		}
	}
	below, err := r.Refs(name + "/")
	if err != nil {
		return err
	}
	if len(below) > 0 {
		return nameTaken(name, slices.Min(slices.Collect(maps.Keys(below))))
	}
	return nil
}

// refAndParents returns refs/heads/a/b and refs/heads/a for the former. It
// stops before a category such as refs/heads.
func refAndParents(name string) []string {
	var names []string
	for strings.Count(name, "/") > 1 {
		names = append(names, name)
		name = path.Dir(name)
	}
	return names
}

func nameTaken(wanted, existing string) error {
	problem := fmt.Sprintf("branch %s exists", shortBranchName(existing))
	if existing != wanted {
		problem += fmt.Sprintf(", and git cannot have %s beside it", shortBranchName(wanted))
	}
	return &ConflictError{Problem: problem, Remedy: "choose another name"}
}

// Upstream returns the full name of the ref that a branch follows, if any.
func (r *Repo) Upstream(branch string) string {
	section := "branch." + shortBranchName(branch)
	remote := r.config.Values[section+".remote"]
	merge := r.config.Values[section+".merge"]
	followsLocalBranch := remote == "."
	if merge == "" || followsLocalBranch {
		return merge
	}
	return plumbing.NewRemoteReferenceName(remote, shortBranchName(merge)).String()
}
