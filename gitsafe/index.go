package gitsafe

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe/internal/index"
)

// Stamp is the part of a file's stat information by which a change is noticed.
// Size and inode are cut to 32 bits, as in the index.
type Stamp struct {
	Ctime, Mtime int64 // nanoseconds
	Inode, Size  uint32
}

// IndexEntry is one path of an index.
type IndexEntry struct {
	Entry
	Stamp Stamp
	// Racy means that the file is no older than the index, so it may have
	// changed again without a change of its Stamp.
	Racy bool
	// Sparse means that the file is left out of the checkout.
	Sparse bool
	// Intent marks git add --intent-to-add.
	Intent bool
	// Stage is not zero during a conflict.
	Stage int
	// AssumeUnchanged marks git update-index --assume-unchanged.
	AssumeUnchanged bool
}

// IndexPath returns the checkout's index. With staged set it is the one that
// git is about to commit, which during a hook may be another.
func (r *Repo) IndexPath(staged bool) string {
	if name := r.env["GIT_INDEX_FILE"]; staged && name != "" {
		return realPath(r.Root, name)
	}
	return r.checkoutIndexPath()
}

func (r *Repo) checkoutIndexPath() string { return r.gitPath("index") }

// ReadIndex reads an index of version 2 to 4, split or sparse ones included.
// A missing index is empty.
func (s *Store) ReadIndex(path string) ([]IndexEntry, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the index: %w", err)
	}
	stored, err := index.ReadFile(path)
	if err != nil {
		return nil, damagedIndex(path, err)
	}
	if err := checkIndexPaths(stored); err != nil {
		return nil, damagedIndex(path, err)
	}

	written := info.ModTime().UnixNano()
	entries := make([]IndexEntry, 0, len(stored))
	for i := range stored {
		entry := fromStoredEntry(&stored[i])
		if entry.Mode != Dir {
			entry.Racy = entry.Stamp.Mtime >= written
			entries = append(entries, entry)
			continue
		}
		// A sparse index has one entry for a whole directory that is not checked out.
		files, err := s.Files(entry.Hash)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			file.Name = entry.Name + file.Name // the directory's name ends in a slash
			entries = append(entries, IndexEntry{Entry: file, Sparse: true})
		}
	}
	return entries, nil
}

func damagedIndex(path string, cause error) error {
	return fmt.Errorf("index %s is damaged: %w; remove it and run `git reset` to rebuild it", path, cause)
}

// checkIndexPaths refuses an index with a path that is unsafe to check out.
func checkIndexPaths(stored []index.Entry) error {
	for i := range stored {
		path := stored[i].Name
		if path == "" {
			continue // in a split index, an entry that replaces a shared one has no name
		}
		for name := range strings.SplitSeq(strings.TrimSuffix(path, "/"), "/") {
			component := Entry{Name: name, Mode: Regular}
			if !component.Storable() {
				return fmt.Errorf("git refuses its path %q", path)
			}
		}
	}
	return nil
}

func fromStoredEntry(e *index.Entry) IndexEntry {
	return IndexEntry{
		Entry:           Entry{Name: e.Name, Mode: Mode(e.Mode), Hash: Hash(e.Hash)},
		Stamp:           Stamp{Ctime: e.Ctime, Mtime: e.Mtime, Inode: e.Inode, Size: e.Size},
		Sparse:          e.SkipWorktree,
		Intent:          e.IntentToAdd,
		Stage:           e.Stage,
		AssumeUnchanged: e.AssumeUnchanged,
	}
}

func toStoredEntry(e *IndexEntry) index.Entry {
	stored := index.Entry{
		Name:            e.Name,
		Mode:            uint32(e.Mode),
		Hash:            e.Hash.id(),
		Stage:           e.Stage,
		AssumeUnchanged: e.AssumeUnchanged,
		SkipWorktree:    e.Sparse,
		IntentToAdd:     e.Intent,
	}
	// The new index is younger than a racy file, so git would trust the stat
	// information. Without any, git compares the content.
	if !e.Racy {
		stored.Ctime = e.Stamp.Ctime
		stored.Mtime = e.Stamp.Mtime
		stored.Inode = e.Stamp.Inode
		stored.Size = e.Stamp.Size
	}
	return stored
}

// EncodeIndex returns an index file for entries, which it sorts.
func EncodeIndex(entries []IndexEntry) []byte {
	slices.SortStableFunc(entries, func(a, b IndexEntry) int {
		if order := strings.Compare(a.Name, b.Name); order != 0 {
			return order
		}
		return cmp.Compare(a.Stage, b.Stage)
	})
	encoder := index.NewEncoder(len(entries))
	for i := range entries {
		stored := toStoredEntry(&entries[i])
		encoder.Add(&stored)
	}
	return encoder.Finish()
}

// IndexLock is git's lock on a checkout's index.
type IndexLock struct{ lock *fileLock }

// LockIndex locks the checkout's index. It waits a few seconds for a running git.
func (r *Repo) LockIndex() (IndexLock, error) {
	lock, err := r.lock(r.checkoutIndexPath())
	return IndexLock{lock: lock}, err
}

// Commit replaces the index with an encoded one.
func (l IndexLock) Commit(index []byte) error {
	if err := l.lock.write(index); err != nil {
		return fmt.Errorf("write the index: %w", err)
	}
	if err := l.lock.commit(); err != nil {
		return fmt.Errorf("replace the index: %w", err)
	}
	return nil
}

// Release gives the lock up, whether or not it was committed.
func (l IndexLock) Release() { l.lock.release() }
