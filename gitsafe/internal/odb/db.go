// Package odb reads and writes git's object directories, and is the object
// storage on which go-git works. All content that it returns has been checked
// against its hash.
package odb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/taskr-dev/taskr/gitsafe/internal/perm"
)

// ErrMissing means that no directory has the object.
var ErrMissing = errors.New("is missing")

// DB is a set of object directories. It is safe for concurrent use.
type DB struct {
	dirs     []string
	writeDir string
	sharing  perm.Sharing
	// isRepository says that writeDir is git's, where no file is ever replaced.
	isRepository bool
	bases        baseCache

	mu    sync.RWMutex
	packs []*pack
	// packErr is why a pack could not be opened. It is reported only if an
	// object turns out to be missing.
	packErr error
}

// Open returns a database that reads readDirs, writeDir and their alternates,
// however nested. New objects go to writeDir; if that is empty, writes fail.
func Open(writeDir string, readDirs ...string) *DB {
	db := &DB{writeDir: writeDir}
	for _, dir := range readDirs {
		db.addDir(dir)
	}
	if writeDir != "" {
		db.addDir(writeDir)
	}
	return db
}

// OpenRepository is [Open] for writing to a repository's own objects, which other users may share.
func OpenRepository(dir string, sharing perm.Sharing) *DB {
	db := Open(dir)
	db.sharing = sharing
	db.isRepository = true
	return db
}

func (db *DB) addDir(dir string) {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	if slices.Contains(db.dirs, dir) {
		return
	}
	db.dirs = append(db.dirs, dir)
	for _, alternate := range readAlternates(dir) {
		db.addDir(alternate)
	}
}

// readAlternates returns the directories from which dir borrows objects. Like
// git, it carries on without a list that it cannot read.
func readAlternates(dir string) []string {
	list, err := os.ReadFile(filepath.Join(dir, "info", "alternates"))
	if err != nil {
		return nil
	}
	var alternates []string
	for line := range strings.SplitSeq(string(list), "\n") {
		if unquoted, err := strconv.Unquote(line); err == nil {
			line = unquoted
		}
		if line == "" || line[0] == '#' {
			continue
		}
		if !filepath.IsAbs(line) {
			line = filepath.Join(dir, line)
		}
		alternates = append(alternates, line)
	}
	return alternates
}

// Dirs returns every directory, with links resolved.
func (db *DB) Dirs() []string { return slices.Clone(db.dirs) }

// Close unmaps the packs.
func (db *DB) Close() {
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, p := range db.packs {
		p.close()
	}
	db.packs = nil
}

// openNewPacks maps the packs that have appeared since the last call. A mapped
// pack stays readable even after git has deleted it.
func (db *DB) openNewPacks() {
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, dir := range db.dirs {
		for _, path := range listPacks(dir) {
			if slices.ContainsFunc(db.packs, func(p *pack) bool { return p.path == path }) {
				continue
			}
			p, err := openPack(path)
			switch {
			case err == nil:
				db.packs = append(db.packs, p)
			case !errors.Is(err, fs.ErrNotExist):
				db.packErr = err
			}
		}
	}
}

// listPacks returns the paths of the finished packs in an object directory. A
// pack is finished once it has an index and its name is not hidden.
func listPacks(dir string) []string {
	var paths []string
	for _, entry := range listDir(packDir(dir)) {
		stem, isIndex := strings.CutSuffix(entry.Name(), indexSuffix)
		if isIndex && !strings.HasPrefix(entry.Name(), ".") {
			paths = append(paths, filepath.Join(packDir(dir), stem+packSuffix))
		}
	}
	return paths
}

// listDir treats a directory that it cannot read as empty: git creates and
// removes the subdirectories of an object directory at any time.
func listDir(dir string) []fs.DirEntry {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil
	}
	return entries
}

func (db *DB) openPacks() []*pack {
	db.mu.RLock()
	defer db.mu.RUnlock()
	return db.packs
}

// A location is an offset in a pack, or an open loose file.
type location struct {
	pack   *pack
	offset int
	loose  *os.File
}

func (l location) path() string {
	if l.loose != nil {
		return l.loose.Name()
	}
	return l.pack.path
}

func (l location) close() {
	if l.loose != nil {
		l.loose.Close()
	}
}

// locate finds an object. It looks again after a miss, because git may have
// moved the object into a new pack meanwhile.
func (db *DB) locate(id plumbing.Hash) (location, error) {
	const attempts = 3
	for range attempts {
		for _, p := range db.openPacks() {
			if offset, ok := p.find(id); ok {
				return location{pack: p, offset: offset}, nil
			}
		}
		for _, dir := range db.dirs {
			file, err := os.Open(loosePath(dir, id))
			if err == nil {
				return location{loose: file}, nil
			}
			if !errors.Is(err, fs.ErrNotExist) {
				return location{}, fmt.Errorf("read object %s: %w", id, err)
			}
		}
		db.openNewPacks()
	}
	db.mu.RLock()
	defer db.mu.RUnlock()
	return location{}, errors.Join(fmt.Errorf("object %s %w", id, ErrMissing), db.packErr)
}

// Has reports whether an object exists.
func (db *DB) Has(id plumbing.Hash) bool {
	at, err := db.locate(id)
	if err != nil {
		return false
	}
	at.close()
	return true
}

// WithPrefix returns, in order, the objects whose names start with a prefix of
// at most 40 lower-case hexadecimal digits.
func (db *DB) WithPrefix(prefix string) []plumbing.Hash {
	var found []plumbing.Hash
	// Loose before packed, so that an object is seen even while git packs it.
	for _, dir := range db.dirs {
		found = append(found, looseWithPrefix(dir, prefix)...)
	}
	db.openNewPacks()
	for _, p := range db.openPacks() {
		found = append(found, p.withPrefix(prefix)...)
	}
	plumbing.HashesSort(found)
	return slices.Compact(found)
}
