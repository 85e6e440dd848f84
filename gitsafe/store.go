package gitsafe

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/taskr-dev/taskr/gitsafe/internal/odb"
	"github.com/taskr-dev/taskr/gitsafe/internal/refs"
)

// Store reads a repository's objects, and writes new ones to a directory of its
// own. They enter the repository only through [Repo.UpdateRef]. A Store is safe
// for concurrent use.
type Store struct {
	db   *odb.DB
	repo *Repo
	// shallow holds the commits whose parents a shallow clone left out.
	shallow map[Hash]bool
	links   commitLinks
}

// OpenStore returns a store that writes to dir, or only reads if dir is empty.
// It also reads the submodules' objects, and the object directories in lent.
func (r *Repo) OpenStore(dir string, lent ...string) (*Store, error) {
	if dir != "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, fmt.Errorf("create the object store: %w", err)
		}
	}
	readDirs := []string{r.objectsDir()}
	readDirs = append(readDirs, submoduleObjectDirs(r.commonPath("modules"))...)
	if !r.isMainWorktree() {
		readDirs = append(readDirs, submoduleObjectDirs(r.gitPath("modules"))...)
	}
	readDirs = append(readDirs, lent...)
	return &Store{db: odb.Open(dir, readDirs...), repo: r, shallow: r.shallowCommits()}, nil
}

// submoduleObjectDirs returns the object directories of the repositories below
// a "modules" directory, and those of their own submodules.
func submoduleObjectDirs(modules string) []string {
	var dirs []string
	for _, entry := range listOptional(modules) {
		path := filepath.Join(modules, entry.Name())
		switch {
		case isGitDir(path):
			dirs = append(dirs, filepath.Join(path, "objects"))
			dirs = append(dirs, submoduleObjectDirs(filepath.Join(path, "modules"))...)
		case entry.IsDir(): // a submodule's name may contain slashes
			dirs = append(dirs, submoduleObjectDirs(path)...)
		}
	}
	return dirs
}

// Shallow returns the commits whose parents a shallow clone has left out.
func (r *Repo) Shallow() []Hash {
	var commits []Hash
	for line := range strings.FieldsSeq(readOptional(r.shallowPath())) {
		if id, ok := refs.ParseHash(line); ok {
			commits = append(commits, Hash(id))
		}
	}
	return commits
}

func (r *Repo) shallowCommits() map[Hash]bool {
	commits := map[Hash]bool{}
	for _, commit := range r.Shallow() {
		commits[commit] = true
	}
	return commits
}

// Close releases the packs that the store has mapped into memory.
func (s *Store) Close() { s.db.Close() }

// Dirs returns the object directories that exist.
func (s *Store) Dirs() []string {
	return slices.DeleteFunc(s.db.Dirs(), func(dir string) bool {
		_, err := os.Stat(dir)
		return errors.Is(err, fs.ErrNotExist)
	})
}

// Has reports whether the store can find an object.
func (s *Store) Has(h Hash) bool { return s.db.Has(h.id()) }

// Blob returns a blob's content.
func (s *Store) Blob(h Hash) ([]byte, error) { return s.read(plumbing.BlobObject, h) }

// CopyBlob streams a blob. After an error, discard what was written.
func (s *Store) CopyBlob(w io.Writer, h Hash) error {
	blob, err := s.db.NewReader(plumbing.BlobObject, h.id())
	if err != nil {
		return s.explainMissing(err)
	}
	defer blob.Close()
	_, err = blob.WriteTo(w)
	return err
}

// WriteBlob stores content, which must be exactly size bytes long.
func (s *Store) WriteBlob(content io.Reader, size int64) (Hash, error) {
	id, err := s.db.WriteFrom(plumbing.BlobObject, size, content)
	return Hash(id), err
}

// read returns the content of an object of the wanted type.
func (s *Store) read(want plumbing.ObjectType, h Hash) ([]byte, error) {
	data, err := s.db.Read(want, h.id())
	if err != nil {
		return nil, s.explainMissing(err)
	}
	return data, nil
}

// write encodes and stores one of go-git's objects.
func (s *Store) write(o object.Object) (Hash, error) {
	encoded := s.db.NewEncodedObject()
	if err := o.Encode(encoded); err != nil {
		return Hash{}, fmt.Errorf("encode a %s: %w", o.Type(), err)
	}
	id, err := s.db.SetEncodedObject(encoded)
	return Hash(id), err
}

// explainMissing adds the next step to an error about a missing object. It
// returns any other error as it is.
func (s *Store) explainMissing(err error) error {
	if !errors.Is(err, odb.ErrMissing) {
		return err
	}
	if s.repo.isPartialClone() {
		return &RepoError{
			Problem: err.Error() + ": this is a partial clone, and taskr fetches nothing",
			Remedy:  "fetch the objects with `git fetch --refetch --no-filter`",
		}
	}
	return fmt.Errorf("%w; `git fsck` shows what else is", err)
}

func (r *Repo) isPartialClone() bool {
	for key := range r.config.Values {
		if key == "extensions.partialclone" || strings.HasSuffix(key, ".promisor") {
			return true
		}
	}
	return false
}
