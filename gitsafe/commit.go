package gitsafe

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// Commit is what taskr needs of a commit.
type Commit struct {
	Tree    Hash
	Parents []Hash
	Message string
	time    int64
}

// Commit reads a commit. At the edge of a shallow clone it has no parents.
func (s *Store) Commit(h Hash) (Commit, error) {
	data, err := s.read(h, plumbing.CommitObject)
	if err != nil {
		return Commit{}, err
	}
	c := parseCommit(string(data))
	if c.Tree.IsZero() {
		return c, fmt.Errorf("commit %s is malformed", h)
	}
	if s.shallow[h] {
		c.Parents = nil
	}
	return c, nil
}

func parseCommit(text string) Commit {
	var c Commit
	text, c.Message, _ = strings.Cut(text, "\n\n")
	// As in git, only the leading lines name the tree and the parents.
	line, text, _ := strings.Cut(text, "\n")
	c.Tree, _ = parseHash(strings.TrimPrefix(line, "tree "))
	for strings.HasPrefix(text, "parent ") {
		line, text, _ = strings.Cut(text, "\n")
		if parent, ok := parseHash(line[len("parent "):]); ok {
			c.Parents = append(c.Parents, parent)
		}
	}
	_, text, _ = strings.Cut(text, "\ncommitter ")
	_, text, _ = strings.Cut(text, "> ")
	seconds, _, _ := strings.Cut(text, " ")
	c.time, _ = strconv.ParseInt(seconds, 10, 64)
	return c
}

func commitChecker() func([]byte) error {
	const person = ` [^<>\n]* <[^<>\n]*> (0|[1-9][0-9]{0,17}) [+-][0-9]{4}\n`
	form := regexp.MustCompile(`^tree [0-9a-f]{40}\n(parent [0-9a-f]{40}\n)*author` + person + `committer` + person + `(.+\n)*(\n|$)`)
	return func(data []byte) error {
		if !form.Match(data) || slices.Contains(data, 0) {
			return errors.New("git fsck would refuse it")
		}
		return nil
	}
}

// WriteCommit stores an unsigned commit by the user.
func (s *Store) WriteCommit(c Commit) (Hash, error) {
	text := "tree " + c.Tree.String() + "\n"
	for _, parent := range c.Parents {
		text += "parent " + parent.String() + "\n"
	}
	text += "author " + s.repo.signature("author") + "\ncommitter " + s.repo.signature("committer") + "\n\n"
	text += strings.TrimSpace(strings.ReplaceAll(c.Message, "\x00", "")) + "\n"
	return s.writeBytes(plumbing.CommitObject, []byte(text))
}

func (r *Repo) signature(role string) string {
	name, email := r.identity(role)
	now := time.Now()
	return fmt.Sprintf("%s <%s> %d %s", name, email, now.Unix(), now.Format("-0700"))
}

// Between returns the commits that tip reaches and none of known does, newest first.
func (s *Store) Between(tip Hash, known ...Hash) ([]Hash, error) {
	w := walk{store: s, seen: map[Hash]*step{}}
	for _, h := range known {
		w.reach(h, true)
	}
	w.reach(tip, false)
	var found []*step
	// Dates can tie or run backwards, so the walk goes a little past the last open commit.
	const slop = 16
	oldest, spare := int64(1<<62), slop
	for len(w.queue) > 0 && w.err == nil && spare > 0 {
		next := w.queue[len(w.queue)-1]
		w.queue = w.queue[:len(w.queue)-1]
		for _, parent := range next.Parents {
			w.reach(parent, next.known)
		}
		if next.expanded = true; !next.known {
			found, oldest = append(found, next), min(oldest, next.time)
		}
		open := func(s *step) bool { return !s.known }
		switch {
		case slices.ContainsFunc(w.queue, open):
			spare = slop
		case !slices.ContainsFunc(found, open):
			spare = 0
		case next.time < oldest:
			spare--
		}
	}
	var commits []Hash
	for _, step := range found {
		if !step.known {
			commits = append(commits, step.hash)
		}
	}
	return commits, w.err
}

// IsAncestor reports whether descendant is, or reaches, ancestor.
func (s *Store) IsAncestor(ancestor, descendant Hash) (bool, error) {
	commits, err := s.Between(ancestor, descendant)
	return len(commits) == 0 && err == nil, err
}

type step struct {
	Commit
	hash            Hash
	known, expanded bool
}

type walk struct {
	store *Store
	seen  map[Hash]*step
	queue []*step // oldest first
	err   error
}

func (w *walk) reach(h Hash, known bool) {
	s := w.seen[h]
	switch {
	case h.IsZero():
	case s == nil:
		c, err := w.store.Commit(h)
		if err != nil {
			w.err = err
			return
		}
		s = &step{Commit: c, hash: h, known: known}
		i, _ := slices.BinarySearchFunc(w.queue, s, func(a, b *step) int { return int(a.time - b.time) })
		w.seen[h], w.queue = s, slices.Insert(w.queue, i, s)
	case known && !s.known:
		if s.known = true; s.expanded {
			for _, parent := range s.Parents {
				w.reach(parent, true)
			}
		}
	}
}
