// Package odb reads and writes git's object directories. Every object that it
// returns has been checked against its hash.
package odb

import (
	"bytes"
	"crypto/sha1"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// ErrMissing means that no directory has the object.
var ErrMissing = errors.New("is missing")

// DB is a set of object directories. It is safe for concurrent use.
type DB struct {
	dirs  []string
	bases baseCache

	mu    sync.RWMutex
	packs []*pack
	// unreadable is reported only if an object turns out to be missing.
	unreadable error
}

// Open returns the directories and their alternates, however nested.
func Open(dirs ...string) *DB {
	db := &DB{}
	for _, dir := range dirs {
		db.add(dir)
	}
	return db
}

func (db *DB) add(dir string) {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	if slices.Contains(db.dirs, dir) {
		return
	}
	db.dirs = append(db.dirs, dir)
	alternates, _ := os.ReadFile(dir + "/info/alternates")
	for line := range strings.SplitSeq(string(alternates), "\n") {
		if unquoted, err := strconv.Unquote(line); err == nil {
			line = unquoted
		}
		if line == "" || line[0] == '#' {
			continue
		}
		if !filepath.IsAbs(line) {
			line = filepath.Join(dir, line)
		}
		db.add(line)
	}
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

// rescan maps the packs that have appeared. One that git has since deleted stays readable.
func (db *DB) rescan() {
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, dir := range db.dirs {
		entries, _ := os.ReadDir(dir + "/pack")
		for _, entry := range entries {
			stem, ok := strings.CutSuffix(dir+"/pack/"+entry.Name(), ".idx")
			if !ok || entry.Name()[0] == '.' || slices.ContainsFunc(db.packs, func(p *pack) bool { return p.stem == stem }) {
				continue
			}
			if p, err := openPack(stem); err == nil {
				db.packs = append(db.packs, p)
			} else if !errors.Is(err, fs.ErrNotExist) {
				db.unreadable = err
			}
		}
	}
}

// A location is an offset in a pack, or an open loose file.
type location struct {
	pack   *pack
	offset int
	loose  *os.File
}

// locate looks again after a miss, since git may have repacked meanwhile.
func (db *DB) locate(id plumbing.Hash) (location, error) {
	for range 3 {
		db.mu.RLock()
		packs := db.packs
		db.mu.RUnlock()
		for _, p := range packs {
			if offset, ok := p.find(id); ok {
				return location{pack: p, offset: offset}, nil
			}
		}
		for _, dir := range db.dirs {
			if file, err := os.Open(LoosePath(dir, id)); err == nil {
				return location{loose: file}, nil
			} else if !errors.Is(err, fs.ErrNotExist) {
				return location{}, err
			}
		}
		db.rescan()
	}
	db.mu.RLock()
	defer db.mu.RUnlock()
	return location{}, errors.Join(fmt.Errorf("object %s %w", id, ErrMissing), db.unreadable)
}

// Has reports whether an object exists.
func (db *DB) Has(id plumbing.Hash) bool {
	at, err := db.locate(id)
	if at.loose != nil {
		at.loose.Close()
	}
	return err == nil
}

// Read returns an object.
func (db *DB) Read(id plumbing.Hash) (kind plumbing.ObjectType, data []byte, err error) {
	var buffer bytes.Buffer
	err = db.Copy(id, func(k plumbing.ObjectType, size int64) (io.Writer, error) {
		kind = k
		buffer.Grow(int(min(size, 64<<20)))
		return &buffer, nil
	})
	return kind, buffer.Bytes(), err
}

// Copy streams an object to the writer that open returns. Only a delta is held
// in memory. After an error the caller must discard what was written.
func (db *DB) Copy(id plumbing.Hash, open func(plumbing.ObjectType, int64) (io.Writer, error)) error {
	at, err := db.locate(id)
	if err != nil {
		return err
	}
	z := newInflater()
	defer z.release()
	var o object
	var source string
	if at.loose != nil {
		defer at.loose.Close()
		source = at.loose.Name()
		o, err = z.loose(at.loose)
	} else {
		source = at.pack.stem + ".pack"
		o, err = at.pack.object(at.offset, z, &db.bases)
	}
	damaged := func(err error) error { return fmt.Errorf("object %s in %s is damaged: %w", id, source, err) }
	if err != nil {
		return damaged(err)
	}
	w, err := open(o.kind, o.size)
	if err != nil {
		return err
	}
	sum := NewHash(o.kind, o.size)
	for left := o.size; left > 0; {
		chunk := z.buffer[:min(left, int64(len(z.buffer)))]
		if _, err := io.ReadFull(o.content, chunk); err != nil {
			return damaged(err)
		}
		sum.Write(chunk)
		if _, err := w.Write(chunk); err != nil {
			return err
		}
		left -= int64(len(chunk))
	}
	if plumbing.Hash(sum.Sum(nil)) != id {
		return damaged(errors.New("it does not match its hash"))
	}
	return nil
}

type object struct {
	kind    plumbing.ObjectType
	size    int64
	content io.Reader
}

// NewHash starts the hash of an object. It is for comparing with known names;
// new objects are named by go-git's hasher, which detects collisions.
func NewHash(kind plumbing.ObjectType, size int64) hash.Hash {
	sum := sha1.New()
	sum.Write(header(kind, size))
	return sum
}

func header(kind plumbing.ObjectType, size int64) []byte {
	return append(strconv.AppendInt([]byte(kind.String()+" "), size, 10), 0)
}

// Expand returns the objects whose names start with a hexadecimal prefix.
func (db *DB) Expand(prefix string) []plumbing.Hash {
	db.rescan()
	var found []plumbing.Hash
	consider := func(id plumbing.Hash) bool {
		ok := strings.HasPrefix(id.String(), prefix)
		if ok && !slices.Contains(found, id) {
			found = append(found, id)
		}
		return ok
	}
	lowest := plumbing.NewHash(prefix + strings.Repeat("0", 40-len(prefix)))
	db.mu.RLock()
	defer db.mu.RUnlock()
	for _, p := range db.packs {
		for i := p.search(lowest); i < p.count && consider(plumbing.Hash(p.name(i))); {
			i++
		}
	}
	for _, dir := range db.dirs {
		entries, _ := os.ReadDir(dir + "/" + prefix[:2])
		for _, entry := range entries {
			consider(plumbing.NewHash(prefix[:2] + entry.Name()))
		}
	}
	return found
}

// Stat returns an object's kind and size.
func (db *DB) Stat(id plumbing.Hash) (kind plumbing.ObjectType, size int64, err error) {
	enough := errors.New("the content is not needed")
	err = db.Copy(id, func(k plumbing.ObjectType, n int64) (io.Writer, error) {
		kind, size = k, n
		return nil, enough
	})
	if errors.Is(err, enough) {
		err = nil
	}
	return kind, size, err
}
