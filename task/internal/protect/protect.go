// Package protect finds the changes that could later run on the host, outside
// any sandbox, or choose what taskr reads, grants or sends.
//
// It judges the whole tree that results, since a change can be harmless by
// itself and still complete what another began: a link that leaves the tree once
// a directory on its way is a link too, or the last file of a git directory.
package protect

import (
	"fmt"
	"os"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree"
)

// Rules say what is protected beyond the built-in names.
type Rules struct {
	// Checkout is the user's, whose untracked files lie beside what lands. It may be nil or bare.
	Checkout *gitsafe.Repo
	// Branch is the full name of the one that the changes land on, if they do.
	Branch string
	// Patterns are doublestar patterns, from the root. Each also covers all below what it matches.
	Patterns []string
	// HostFiles are absolute paths that the host obeys or runs, such as the hooks
	// directory. They matter if they lie in the checkout or lead there.
	HostFiles []string
	// Grants are absolute paths of which only the way to them is protected, and not what they hold.
	Grants []string
}

// String is the same for rules that protect the same paths in the same checkout.
func (r Rules) String() string {
	return fmt.Sprintf("%q %q %q %q", r.root(), r.Patterns, r.HostFiles, r.Grants)
}

func (r Rules) root() string {
	if r.Checkout == nil {
		return ""
	}
	return r.Checkout.Root
}

// Paths returns the paths of those changes to the tree before that need the
// user's approval, in their order. The result is never nil without an error.
//
// It judges them in the rules' checkout, in the one that has their branch, and
// in the main one, into which links in .git lead.
func Paths(objects *gitsafe.Store, before gitsafe.Hash, changes []gitsafe.Change, rules Rules) ([]string, error) {
	protected, err := pathsInCheckout(objects, before, changes, rules)
	if err != nil || rules.Checkout == nil {
		return protected, err
	}
	for _, checkout := range rules.Checkout.Checkouts() {
		isMain := checkout.GitDir == rules.Checkout.CommonDir
		isAffected := isMain || checkout.Branch == rules.Branch
		if !isAffected || checkout.Root == rules.root() {
			continue
		}
		if _, err := os.Stat(checkout.Root); err != nil {
			continue // it was deleted, and git has not pruned it yet
		}
		there := rules
		there.Checkout = rules.Checkout.At(checkout)
		more, err := pathsInCheckout(objects, before, changes, there)
		if err != nil {
			return nil, err
		}
		protected = append(protected, more...)
	}
	return inOrderOf(changes, protected), nil
}

// inOrderOf returns each of the paths once, in the order of their changes.
func inOrderOf(changes []gitsafe.Change, paths []string) []string {
	isListed := map[string]bool{}
	for _, path := range paths {
		isListed[path] = true
	}
	ordered := []string{}
	for _, change := range changes {
		if isListed[change.Path] {
			ordered = append(ordered, change.Path)
		}
	}
	return ordered
}

// pathsInCheckout is [Paths] for the rules' checkout alone.
func pathsInCheckout(objects *gitsafe.Store, before gitsafe.Hash, changes []gitsafe.Change, rules Rules) ([]string, error) {
	protected := []string{}
	if len(changes) == 0 {
		return protected, nil
	}
	findings, err := examineAll(objects, before, changes, rules)
	if err != nil {
		return nil, fmt.Errorf("look for protected paths: %w", err)
	}
	var exposing []string
	if rules.root() != "" {
		checkout := worktree.Config{Repo: rules.Checkout, Store: objects, Path: rules.root()}
		exposing, err = worktree.Unignoring(checkout, before, changes)
		if err != nil {
			return nil, fmt.Errorf("look for files that would no longer be ignored: %w", err)
		}
	}
	for _, change := range changes {
		isFound := slices.ContainsFunc(findings, func(f *finding) bool { return f.protects(change) })
		if isFound || addsSubmodule(change) || slices.Contains(exposing, change.Path) {
			protected = append(protected, change.Path)
		}
	}
	return protected, nil
}

func addsSubmodule(change gitsafe.Change) bool {
	return change.To.Mode == gitsafe.Submodule && change.From.Mode != gitsafe.Submodule
}

// examineAll looks at the result twice: as a fresh clone gets it, and as it will
// lie in the user's checkout. It also finds what the links that are removed had protected.
func examineAll(objects *gitsafe.Store, before gitsafe.Hash, changes []gitsafe.Change, rules Rules) ([]*finding, error) {
	old, err := readTree(objects, before, rules.root())
	if err != nil {
		return nil, err
	}
	result, err := old.with(changes)
	if err != nil {
		return nil, err
	}
	views := []*view{result}
	if rules.root() != "" {
		views = append(views, result.inCheckout())
	}
	var findings []*finding
	for _, v := range views {
		f := newFinding(v, rules)
		if err := f.examine(); err != nil {
			return nil, err
		}
		findings = append(findings, f)
	}
	removesLink := slices.ContainsFunc(changes, func(c gitsafe.Change) bool { return c.From.Mode == gitsafe.Symlink })
	if removesLink {
		f := newFinding(old, rules)
		if err := f.followProtectedLinks(); err != nil {
			return nil, err
		}
		findings = append(findings, f)
	}
	return findings, nil
}
