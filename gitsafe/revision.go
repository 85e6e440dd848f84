package gitsafe

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/taskr-dev/taskr/gitsafe/internal/refs"
)

// Resolve finds the commit that a revision names: a ref, a hash or its prefix,
// or NAME@{upstream}, followed by any number of ~N and ^N.
func (s *Store) Resolve(revision string) (Hash, error) {
	commit, err := s.resolveRevision(revision)
	switch {
	case err != nil:
		return Hash{}, err
	case !commit.IsZero():
		return commit, nil
	case revision == "HEAD":
		return Hash{}, &RepoError{Problem: "the repository has no commit yet", Remedy: "make a first commit"}
	}
	return Hash{}, &RepoError{
		Problem: fmt.Sprintf("unknown revision %q", revision),
		Remedy:  "name a branch, tag or commit, with ~N or ^N if need be; taskr fetches nothing",
	}
}

// resolveRevision returns zero, like the functions below, if there is no such commit.
func (s *Store) resolveRevision(revision string) (Hash, error) {
	// Tags are always peeled, so the suffixes that ask for it change nothing.
	revision = strings.NewReplacer("^{commit}", "", "^{}", "").Replace(revision)
	name, suffixes := cutBeforeOperator(revision)
	named, err := s.resolveName(name)
	if err != nil {
		return Hash{}, err
	}
	commit, err := s.peel(named)
	if err != nil {
		return Hash{}, err
	}
	for suffixes != "" && !commit.IsZero() {
		operator := suffixes[0]
		var digits string
		digits, suffixes = cutBeforeOperator(suffixes[1:])
		commit, err = s.applyOperator(commit, operator, digits)
		if err != nil {
			return Hash{}, err
		}
	}
	return commit, nil
}

// cutBeforeOperator splits text before its first ~ or ^.
func cutBeforeOperator(text string) (before, rest string) {
	i := strings.IndexAny(text, "~^")
	if i < 0 {
		return text, ""
	}
	return text[:i], text[i:]
}

// applyOperator evaluates COMMIT^N, the Nth parent, or COMMIT~N, the Nth
// ancestor along first parents. Without digits, N is 1.
func (s *Store) applyOperator(commit Hash, operator byte, digits string) (Hash, error) {
	n, err := strconv.ParseUint(cmp.Or(digits, "1"), 10, 31)
	if err != nil {
		return Hash{}, nil
	}
	if operator == '^' {
		return s.nthParent(commit, int(n))
	}
	for ; n > 0 && !commit.IsZero(); n-- {
		commit, err = s.nthParent(commit, 1)
		if err != nil {
			return Hash{}, err
		}
	}
	return commit, nil
}

// nthParent counts from 1. As in git, parent 0 is the commit itself.
func (s *Store) nthParent(h Hash, n int) (Hash, error) {
	if n == 0 {
		return h, nil
	}
	commit, err := s.Commit(h)
	if err != nil {
		return Hash{}, err
	}
	if n > len(commit.Parents) {
		return Hash{}, nil
	}
	return commit.Parents[n-1], nil
}

// resolveName finds the object that a revision without ~ and ^ names.
func (s *Store) resolveName(name string) (Hash, error) {
	// As in git, a whole hash outranks a ref that is named like it.
	if id, isHash := refs.ParseHash(strings.ToLower(name)); isHash {
		if !s.db.Has(id) {
			return Hash{}, nil
		}
		return Hash(id), nil
	}
	for _, suffix := range []string{"@{u}", "@{upstream}"} {
		if branch, ok := strings.CutSuffix(name, suffix); ok {
			return s.repo.Ref(s.repo.Upstream(cmp.Or(branch, s.repo.Branch())))
		}
	}
	if name == "@" {
		name = "HEAD"
	}
	for _, rule := range plumbing.RefRevParseRules {
		fullName := fmt.Sprintf(rule, name)
		// Outside refs/, only the likes of HEAD and ORIG_HEAD are refs: "config" is not.
		if !refs.IsShared(plumbing.ReferenceName(fullName)) && !strings.HasSuffix(fullName, "HEAD") {
			continue
		}
		h, err := s.repo.Ref(fullName)
		if err != nil || !h.IsZero() {
			return h, err
		}
	}
	return s.resolveHashPrefix(strings.ToLower(name))
}

func (s *Store) resolveHashPrefix(prefix string) (Hash, error) {
	const minDigits, maxDigits = 4, 40
	isHexadecimal := strings.Trim(prefix, "0123456789abcdef") == ""
	if !isHexadecimal || len(prefix) < minDigits || len(prefix) > maxDigits {
		return Hash{}, nil
	}
	matches := s.db.WithPrefix(prefix)
	switch len(matches) {
	case 0:
		return Hash{}, nil
	case 1:
		return Hash(matches[0]), nil
	}
	return Hash{}, &RepoError{Problem: "more than one object starts with " + prefix, Remedy: "give more digits"}
}

// peel follows annotated tags to a commit.
func (s *Store) peel(h Hash) (Hash, error) {
	for !h.IsZero() {
		kind, err := s.db.Type(plumbing.AnyObject, h.id())
		if err != nil {
			return Hash{}, s.explainMissing(err)
		}
		if kind == plumbing.CommitObject {
			return h, nil
		}
		if kind != plumbing.TagObject {
			break
		}
		tag, err := object.GetTag(s.db, h.id())
		if err != nil {
			return Hash{}, fmt.Errorf("read tag %s: %w", h, err)
		}
		h = Hash(tag.Target)
	}
	return Hash{}, nil
}
