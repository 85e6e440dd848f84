package gitsafe

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// Bounds on an import, whatever limit its caller sets.
const (
	maxImportObjects = 1_000_000
	// maxCheckedSize bounds a tree or a commit, which is checked in memory.
	maxCheckedSize = 64 << 20
)

// ErrTooLarge means that a pack unpacks to more than the limit.
var ErrTooLarge = errors.New("the pack is over the limit")

// Import stores the objects of an untrusted pack that has no deltas, and checks
// that the commit tip is complete given the known commits. Limit bounds the
// unpacked size.
func (s *Store) Import(pack io.Reader, limit int64, tip Hash, known ...Hash) error {
	if err := s.unpack(packfile.NewScanner(pack), limit); err != nil {
		return fmt.Errorf("import commits: %w", err)
	}
	if err := s.checkComplete(tip, known); err != nil {
		return fmt.Errorf("import commits: %w", err)
	}
	return nil
}

// unpack stores each object of a pack, up to a total of limit bytes.
func (s *Store) unpack(scanner *packfile.Scanner, limit int64) error {
	_, count, err := scanner.Header()
	if err != nil {
		return err
	}
	if count > maxImportObjects {
		return ErrTooLarge
	}
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return err
		}
		if header.Length < 0 || header.Length > limit {
			return ErrTooLarge
		}
		limit -= header.Length
		if err := s.unpackObject(scanner, header); err != nil {
			return err
		}
	}
	_, err = scanner.Checksum()
	return err
}

func (s *Store) unpackObject(scanner *packfile.Scanner, header *packfile.ObjectHeader) error {
	fitsInMemory := header.Length <= maxCheckedSize
	switch {
	case header.Type == plumbing.BlobObject:
		return s.unpackBlob(scanner, header)
	case header.Type == plumbing.TreeObject && fitsInMemory:
		return s.unpackChecked(scanner, header, checkTree)
	case header.Type == plumbing.CommitObject && fitsInMemory:
		return s.unpackChecked(scanner, header, checkCommit)
	}
	return fmt.Errorf("a %s of %d bytes is not accepted", header.Type, header.Length)
}

// unpackBlob streams the scanner's current object into the store.
func (s *Store) unpackBlob(scanner *packfile.Scanner, header *packfile.ObjectHeader) error {
	_, err := s.db.Write(plumbing.BlobObject, header.Length, func(w io.Writer) error {
		_, _, err := scanner.NextObject(w)
		return err
	})
	return err
}

// unpackChecked stores the scanner's current object if it passes check.
func (s *Store) unpackChecked(scanner *packfile.Scanner, header *packfile.ObjectHeader, check func([]byte) error) error {
	var content bytes.Buffer
	if _, _, err := scanner.NextObject(&content); err != nil {
		return fmt.Errorf("unpack a %s: %w", header.Type, err)
	}
	if err := check(content.Bytes()); err != nil {
		id := plumbing.ComputeHash(header.Type, content.Bytes())
		return fmt.Errorf("%s %s: %w", header.Type, id, err)
	}
	_, err := s.db.WriteFrom(header.Type, header.Length, &content)
	return err
}

// checkComplete checks that each object that tip needs beyond the known commits
// exists, and is of the type that it is used as.
func (s *Store) checkComplete(tip Hash, known []Hash) error {
	return s.walkNewObjects(tip, known, func(h Hash, usedAs plumbing.ObjectType) error {
		_, err := s.db.Type(usedAs, h.id())
		return err
	})
}
