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

	"github.com/taskr-dev/taskr/gitsafe/internal/odb"
)

// Store reads a repository's objects, and writes new ones to a directory of its
// own. They enter the repository only through [Repo.UpdateRef]. A Store is safe
// for concurrent use.
type Store struct {
	db      *odb.DB
	own     string
	repo    *Repo
	shallow map[Hash]bool
}

// OpenStore returns a store that writes to dir, or only reads if dir is empty.
// It also reads the submodules' objects, and the directories that it is lent.
func (r *Repo) OpenStore(dir string, lent ...string) (*Store, error) {
	dirs := slices.Concat([]string{r.CommonDir + "/objects"}, r.moduleObjects(), lent)
	if dir != "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		dirs = append(dirs, dir)
	}
	s := &Store{db: odb.Open(dirs...), own: dir, repo: r, shallow: map[Hash]bool{}}
	boundary, _ := os.ReadFile(r.CommonDir + "/shallow")
	for _, line := range strings.Fields(string(boundary)) {
		if h, ok := parseHash(line); ok {
			s.shallow[h] = true
		}
	}
	return s, nil
}

func (r *Repo) moduleObjects() []string {
	var dirs []string
	var search func(dir string)
	search = func(dir string) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); isGitDir(path) {
				dirs = append(dirs, path+"/objects")
				search(path + "/modules")
			} else if entry.IsDir() {
				search(path)
			}
		}
	}
	search(r.CommonDir + "/modules")
	if r.GitDir != r.CommonDir {
		search(r.GitDir + "/modules")
	}
	return dirs
}

// Close releases the store's mappings.
func (s *Store) Close() { s.db.Close() }

// Dirs returns the object directories that exist.
func (s *Store) Dirs() []string {
	return slices.DeleteFunc(s.db.Dirs(), func(dir string) bool { _, err := os.Stat(dir); return errors.Is(err, fs.ErrNotExist) })
}

// Has reports whether the store can find an object.
func (s *Store) Has(h Hash) bool { return s.db.Has(plumbing.Hash(h)) }

func (s *Store) read(h Hash, want plumbing.ObjectType) ([]byte, error) {
	kind, data, err := s.db.Read(plumbing.Hash(h))
	if err == nil && kind != want {
		err = fmt.Errorf("object %s is a %s, not a %s", h, kind, want)
	}
	return data, s.explain(err)
}

func (s *Store) explain(err error) error {
	if !errors.Is(err, odb.ErrMissing) {
		return err
	}
	for key := range s.repo.config.Values {
		if key == "extensions.partialclone" || strings.HasSuffix(key, ".promisor") {
			return &RepoError{
				err.Error() + ": this is a partial clone, and taskr fetches nothing",
				"fetch the objects with `git fetch --refetch --no-filter`",
			}
		}
	}
	return fmt.Errorf("%w; `git fsck` shows what else is", err)
}

// Blob returns a blob's content.
func (s *Store) Blob(h Hash) ([]byte, error) { return s.read(h, plumbing.BlobObject) }

// CopyBlob streams a blob. After an error, discard what was written.
func (s *Store) CopyBlob(w io.Writer, h Hash) error {
	return s.explain(s.db.Copy(plumbing.Hash(h), func(kind plumbing.ObjectType, _ int64) (io.Writer, error) {
		if kind != plumbing.BlobObject {
			return nil, fmt.Errorf("object %s is a %s, not a blob", h, kind)
		}
		return w, nil
	}))
}

// WriteBlob stores the size bytes that content holds.
func (s *Store) WriteBlob(content io.Reader, size int64) (Hash, error) {
	return s.write(plumbing.BlobObject, size, func(w io.Writer) error { _, err := io.Copy(w, content); return err })
}

func (s *Store) write(kind plumbing.ObjectType, size int64, fill func(io.Writer) error) (Hash, error) {
	if s.own == "" {
		return Hash{}, errors.New("the store is read-only")
	}
	id, err := odb.Write(s.own, kind, size, fill)
	return Hash(id), err
}

func (s *Store) writeBytes(kind plumbing.ObjectType, data []byte) (Hash, error) {
	return s.write(kind, int64(len(data)), func(w io.Writer) error { _, err := w.Write(data); return err })
}
