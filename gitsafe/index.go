package gitsafe

import (
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Stamp is the part of a file's status by which a change is noticed. Size and
// inode are cut to 32 bits, as in the index.
type Stamp struct {
	Ctime, Mtime int64 // nanoseconds
	Inode, Size  uint32
}

// IndexEntry is one path of an index.
type IndexEntry struct {
	Entry
	Stamp Stamp
	// Racy means that the file may have changed without a change of its stamp.
	Racy bool
	// Sparse means that the file is left out of the checkout.
	Sparse bool
	// Intent marks git add --intent-to-add.
	Intent bool
	// Stage is not zero during a conflict.
	Stage     int
	assumeSet bool
}

const (
	flagAssumeValid = 0x8000
	flagExtended    = 0x4000
	flagSparse      = 0x4000 // among the extended flags, as is the next
	flagIntent      = 0x2000
	nameMask        = 0xfff
	entryHead       = 62
	second          = 1_000_000_000
)

// IndexPath returns the checkout's index. With staged set it is the one that
// git is about to commit, which during a hook may be another.
func (r *Repo) IndexPath(staged bool) string {
	if name := r.env["GIT_INDEX_FILE"]; staged && name != "" {
		return resolved(r.Root, name)
	}
	return r.GitDir + "/index"
}

// ReadIndex reads an index of version 2 to 4, split or sparse ones included.
// A missing index is empty.
func (s *Store) ReadIndex(path string) ([]IndexEntry, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entries, err := loadIndex(path)
	if err != nil {
		return nil, fmt.Errorf("index %s is damaged: %w; remove it and run `git reset` to rebuild it", path, err)
	}
	whole := make([]IndexEntry, 0, len(entries))
	for _, e := range entries {
		if e.Racy = e.Stamp.Mtime >= info.ModTime().UnixNano(); e.Mode != Dir {
			whole = append(whole, e)
			continue
		}
		files, err := s.Files(e.Hash)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			whole = append(whole, IndexEntry{Entry: Entry{e.Name + file.Name, file.Mode, file.Hash}, Sparse: true})
		}
	}
	return whole, nil
}

func loadIndex(path string) ([]IndexEntry, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	entries, link, err := parseIndex(data)
	if err != nil || len(link) < len(Hash{}) || Hash(link).IsZero() {
		return entries, err
	}
	if data, err = os.ReadFile(filepath.Dir(path) + "/sharedindex." + Hash(link).String()); err != nil {
		return nil, err
	}
	shared, _, err := parseIndex(data)
	if err != nil {
		return nil, err
	}
	return joinSplit(shared, entries, link[len(Hash{}):])
}

func sortIndex(entries []IndexEntry) {
	slices.SortStableFunc(entries, func(a, b IndexEntry) int {
		if order := strings.Compare(a.Name, b.Name); order != 0 {
			return order
		}
		return a.Stage - b.Stage
	})
}

// EncodeIndex returns an index file for entries, which it sorts.
func EncodeIndex(entries []IndexEntry) []byte {
	sortIndex(entries)
	version := uint32(2)
	if slices.ContainsFunc(entries, func(e IndexEntry) bool { return e.Sparse || e.Intent }) {
		version = 3
	}
	be, uid, gid := binary.BigEndian, uint32(os.Geteuid()), uint32(os.Getegid())
	data := append(make([]byte, 0, 32+len(entries)*128), "DIRC"...)
	data = be.AppendUint32(be.AppendUint32(data, version), uint32(len(entries)))
	bit := func(set bool, flag uint16) uint16 {
		if set {
			return flag
		}
		return 0
	}
	for i := range entries {
		e, start := &entries[i], len(data)
		s := e.Stamp
		if e.Racy {
			s = Stamp{} // the new index's later time would vouch for it
		}
		for _, field := range [...]uint32{
			uint32(s.Ctime / second), uint32(s.Ctime % second), uint32(s.Mtime / second), uint32(s.Mtime % second),
			0, s.Inode, uint32(e.Mode), uid, gid, s.Size,
		} {
			data = be.AppendUint32(data, field)
		}
		extended := bit(e.Sparse, flagSparse) | bit(e.Intent, flagIntent)
		flags := uint16(min(len(e.Name), nameMask)|e.Stage<<12) | bit(e.assumeSet, flagAssumeValid) | bit(extended != 0, flagExtended)
		if data = be.AppendUint16(append(data, e.Hash[:]...), flags); extended != 0 {
			data = be.AppendUint16(data, extended)
		}
		data = append(data, e.Name...)
		data = append(data, "\x00\x00\x00\x00\x00\x00\x00\x00"[(len(data)-start)%8:]...)
	}
	sum := sha1.Sum(data)
	return append(data, sum[:]...)
}

// IndexLock is git's lock on a checkout's index.
type IndexLock struct{ lock *lock }

// LockIndex waits a few seconds for a running git.
func (r *Repo) LockIndex() (IndexLock, error) {
	l, err := r.lock(r.IndexPath(false))
	return IndexLock{l}, err
}

// Commit replaces the index with an encoded one.
func (l IndexLock) Commit(index []byte) error {
	if _, err := l.lock.Write(index); err != nil {
		return err
	}
	return l.lock.commit()
}

// Release gives the lock up, whether or not it was committed.
func (l IndexLock) Release() { l.lock.release() }
