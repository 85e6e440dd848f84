package gitsafe

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/taskr-dev/taskr/gitsafe/internal/odb"
)

// Commit is what taskr needs of a commit.
type Commit struct {
	Tree    Hash
	Parents []Hash
	Message string
	// time is the committer's, in seconds since 1970, or zero if it is malformed.
	time int64
	// author is known only of a commit that was read.
	author object.Signature
}

// Author returns "Name <address>" of a commit that was read.
func (c Commit) Author() string { return c.author.String() }

// IsCopyOf reports whether two commits that were read have what a rebase keeps: the author, the author's time and the message.
func (c Commit) IsCopyOf(other Commit) bool {
	return c.Author() == other.Author() && c.author.When.Equal(other.author.When) && c.Message == other.Message
}

// Commit reads a commit. At the edge of a shallow clone it has no parents.
func (s *Store) Commit(h Hash) (Commit, error) {
	data, err := s.read(plumbing.CommitObject, h)
	if err != nil {
		return Commit{}, err
	}
	commit, err := decodeCommit(h, data)
	if err != nil {
		return Commit{}, fmt.Errorf("commit %s is malformed: %w", h, err)
	}
	if s.shallow[h] {
		commit.Parents = nil
	}
	return commit, nil
}

func decodeCommit(h Hash, data []byte) (Commit, error) {
	var decoded object.Commit
	if err := decoded.Decode(odb.Loaded(plumbing.CommitObject, h.id(), withoutExtraHeaders(data))); err != nil {
		return Commit{}, err
	}
	if decoded.TreeHash.IsZero() {
		return Commit{}, fmt.Errorf("its tree is %s", decoded.TreeHash)
	}
	commit := Commit{Tree: Hash(decoded.TreeHash), Message: decoded.Message, author: decoded.Author}
	for _, parent := range decoded.ParentHashes {
		commit.Parents = append(commit.Parents, Hash(parent))
	}
	if when := decoded.Committer.When; !when.IsZero() {
		commit.time = when.Unix()
	}
	return commit, nil
}

// withoutExtraHeaders drops the headers that follow a commit's committer, such
// as gpgsig and mergetag. taskr needs none of them, and go-git takes quadratic
// time for a header of many lines, with which a task could stall taskr.
func withoutExtraHeaders(data []byte) []byte {
	headers, _, _ := bytes.Cut(data, []byte("\n\n"))
	_, fromCommitter, _ := bytes.Cut(headers, []byte("\ncommitter "))
	lineEnd := bytes.IndexByte(fromCommitter, '\n')
	if lineEnd < 0 {
		return data
	}
	extraStart := len(headers) - len(fromCommitter) + lineEnd
	return slices.Concat(data[:extraStart], data[len(headers):])
}

// WriteCommit stores an unsigned commit by the user.
func (s *Store) WriteCommit(c Commit) (Hash, error) {
	c.author = object.Signature{}
	return s.RewriteCommit(c, nil)
}

// RewriteCommit stores a commit that was read and may have been changed. It keeps
// its author and date, and the user is its committer. With a signer it is signed.
func (s *Store) RewriteCommit(c Commit, signer *Signer) (Hash, error) {
	if c.author.When.IsZero() {
		c.author = s.repo.signature(author)
	}
	message := strings.ReplaceAll(c.Message, "\x00", "") // git fsck refuses zero bytes
	commit := &object.Commit{
		TreeHash:  c.Tree.id(),
		Author:    c.author,
		Committer: s.repo.signature(committer),
		Message:   strings.TrimSpace(message) + "\n",
	}
	for _, parent := range c.Parents {
		commit.ParentHashes = append(commit.ParentHashes, parent.id())
	}
	if signer != nil {
		if err := signer.sign(commit); err != nil {
			return Hash{}, fmt.Errorf("sign a commit: %w", err)
		}
	}
	return s.write(commit)
}

// WriteEmptyCommit stores a commit with no files and no parents, to compare a
// root commit with. Its hash is always the same.
func (s *Store) WriteEmptyCommit() (Hash, error) {
	tree, err := s.WriteTree(nil)
	if err != nil {
		return Hash{}, err
	}
	nobody := object.Signature{Name: "taskr", Email: "taskr@localhost", When: time.Unix(0, 0).UTC()}
	return s.write(&object.Commit{TreeHash: tree.id(), Author: nobody, Committer: nobody, Message: "No files\n"})
}
