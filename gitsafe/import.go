package gitsafe

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// Bounds on what an import may describe, whatever its size in bytes.
const (
	maxImportObjects = 1_000_000
	maxImportEntries = 5_000_000
	maxStructureSize = 64 << 20
)

// ErrTooLarge means that a pack unpacks to more than the limit.
var ErrTooLarge = errors.New("the pack is over the limit")

// Import stores the objects of an untrusted pack that has no deltas, and checks
// that the commit tip is complete given the known commits. Limit bounds the
// unpacked size.
func (s *Store) Import(pack io.Reader, limit int64, tip Hash, known ...Hash) error {
	scanner := packfile.NewScanner(pack)
	_, count, err := scanner.Header()
	if count > maxImportObjects {
		return ErrTooLarge
	}
	checks := map[plumbing.ObjectType]func([]byte) error{plumbing.TreeObject: checkTree, plumbing.CommitObject: commitChecker()}
	for ; count > 0 && err == nil; count-- {
		var header *packfile.ObjectHeader
		if header, err = scanner.NextObjectHeader(); err != nil {
			break
		}
		if limit -= header.Length; limit < 0 || header.Length < 0 {
			return ErrTooLarge
		}
		err = s.importObject(scanner, header, checks[header.Type])
	}
	if err == nil {
		_, err = scanner.Checksum()
	}
	if err == nil {
		err = s.checkComplete(tip, known)
	}
	if err != nil {
		return fmt.Errorf("import commits: %w", err)
	}
	return nil
}

func (s *Store) importObject(scanner *packfile.Scanner, header *packfile.ObjectHeader, check func([]byte) error) error {
	if header.Type != plumbing.BlobObject && (check == nil || header.Length > maxStructureSize) {
		return fmt.Errorf("a %s of %d bytes is not accepted", header.Type, header.Length)
	}
	_, err := s.write(header.Type, header.Length, func(w io.Writer) error {
		if check == nil {
			_, _, err := scanner.NextObject(w)
			return err
		}
		var data bytes.Buffer
		if _, _, err := scanner.NextObject(io.MultiWriter(w, &data)); err != nil {
			return err
		}
		if err := check(data.Bytes()); err != nil {
			return fmt.Errorf("%s %s: %w", header.Type, plumbing.ComputeHash(header.Type, data.Bytes()), err)
		}
		return nil
	})
	return err
}

func (s *Store) checkComplete(tip Hash, known []Hash) error {
	return s.introduced(tip, known, func(h Hash, want plumbing.ObjectType) error {
		kind, _, err := s.db.Stat(plumbing.Hash(h))
		if err == nil && kind != want {
			return fmt.Errorf("object %s is a %s, not a %s", h, kind, want)
		}
		return err
	})
}

// introduced visits, once each, the objects that the commits between known and
// tip have and their first parents do not.
func (s *Store) introduced(tip Hash, known []Hash, visit func(Hash, plumbing.ObjectType) error) error {
	commits, err := s.Between(tip, known...)
	if err != nil {
		return err
	}
	seen, budget := map[Hash]plumbing.ObjectType{}, maxImportEntries
	once := func(h Hash, kind plumbing.ObjectType) error {
		if budget--; budget < 0 {
			return ErrTooLarge
		}
		if seen[h] == kind {
			return nil
		}
		seen[h] = kind
		return visit(h, kind)
	}
	for _, h := range commits {
		var parent Commit
		c, err := s.Commit(h)
		if err == nil && len(c.Parents) > 0 {
			parent, err = s.Commit(c.Parents[0])
		}
		if err == nil && c.Tree != parent.Tree {
			err = once(c.Tree, plumbing.TreeObject)
		}
		if err != nil {
			return err
		}
		err = s.compare("", parent.Tree, c.Tree, func(c Change) (bool, error) {
			switch c.To.Mode {
			case 0, Submodule:
				return false, nil
			case Dir:
				return true, once(c.To.Hash, plumbing.TreeObject)
			}
			return false, once(c.To.Hash, plumbing.BlobObject)
		})
		if err := errors.Join(err, once(h, plumbing.CommitObject)); err != nil {
			return err
		}
	}
	return nil
}
