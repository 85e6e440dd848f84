package gitsafe

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// Resolve finds the commit that a revision names: a ref, a hash or its prefix,
// or NAME@{upstream}, followed by any number of ~N and ^N.
func (s *Store) Resolve(revision string) (Hash, error) {
	unknown := &RepoError{fmt.Sprintf("unknown revision %q", revision), "name a branch, tag or commit, with ~N or ^N if need be; taskr fetches nothing"}
	text := strings.NewReplacer("^{commit}", "", "^{}", "").Replace(revision)
	end := strings.IndexAny(text+"~", "~^")
	h, err := s.resolveName(text[:end])
	if err != nil {
		return h, err
	}
	if h.IsZero() && revision == "HEAD" {
		return h, &RepoError{"the repository has no commit yet", "make a first commit"}
	}
	if h, err = s.peel(h); err != nil {
		return h, err
	}
	for text = text[end:]; text != "" && !h.IsZero(); text = text[end:] {
		end = 1 + strings.IndexAny(text[1:]+"~", "~^")
		n, err := strconv.ParseUint(cmp.Or(text[1:end], "1"), 10, 31)
		if err != nil {
			return Hash{}, unknown
		}
		steps, parent := n, uint64(1)
		if text[0] == '^' {
			steps, parent = min(n, 1), n
		}
		for ; steps > 0; steps-- {
			c, err := s.Commit(h)
			if err != nil || parent > uint64(len(c.Parents)) {
				return Hash{}, cmp.Or[error](err, unknown)
			}
			h = c.Parents[parent-1]
		}
	}
	if h.IsZero() {
		return h, unknown
	}
	return h, nil
}

func (s *Store) resolveName(name string) (Hash, error) {
	if branch, mark, _ := strings.Cut(name, "@{"); mark == "u}" || mark == "upstream}" {
		return s.repo.Ref(s.repo.Upstream(cmp.Or(branch, s.repo.Branch())))
	}
	if name == "@" {
		name = "HEAD"
	}
	for _, form := range []string{"%s", "refs/%s", "refs/tags/%s", "refs/heads/%s", "refs/remotes/%s", "refs/remotes/%s/HEAD"} {
		if full := fmt.Sprintf(form, name); strings.HasPrefix(full, "refs/") || strings.HasSuffix(full, "HEAD") {
			if h, err := s.repo.Ref(full); err != nil || !h.IsZero() {
				return h, err
			}
		}
	}
	if prefix := strings.ToLower(name); len(prefix) >= 4 && len(prefix) <= 40 && strings.Trim(prefix, "0123456789abcdef") == "" {
		switch found := s.db.Expand(prefix); {
		case len(found) == 1:
			return Hash(found[0]), nil
		case len(found) > 1:
			return Hash{}, &RepoError{"more than one object starts with " + prefix, "give more digits"}
		}
	}
	return Hash{}, nil
}

// peel follows tags to a commit, and returns zero if they lead elsewhere.
func (s *Store) peel(h Hash) (Hash, error) {
	for !h.IsZero() {
		kind, _, err := s.db.Stat(plumbing.Hash(h))
		if err != nil || kind == plumbing.CommitObject {
			return h, s.explain(err)
		}
		if kind != plumbing.TagObject {
			break
		}
		data, err := s.read(h, kind)
		if err != nil {
			return h, err
		}
		line, _, _ := strings.Cut(string(data), "\n")
		h, _ = parseHash(strings.TrimPrefix(line, "object "))
	}
	return Hash{}, nil
}
