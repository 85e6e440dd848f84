package gitsafe

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe/internal/odb"
)

// publish puts the objects that tip needs into the repository. Until a ref
// reaches them a concurrent `git gc --prune=now` may delete them again, so the
// function that it returns, to be called after the ref has moved, packs them if
// one is running or any is gone. git prune leaves packs alone.
func (s *Store) publish(tip Hash, known []Hash) (secure func() error, err error) {
	dir := s.repo.CommonDir + "/objects"
	present := odb.Open(dir)
	defer present.Close()
	var added []plumbing.Hash
	err = s.introduced(tip, known, func(h Hash, kind plumbing.ObjectType) error {
		id := plumbing.Hash(h)
		source := odb.LoosePath(s.own, id)
		if _, err := os.Lstat(source); s.own == "" || err != nil {
			if present.Has(id) {
				return nil
			}
		} else if err := odb.Link(source, odb.LoosePath(dir, id)); !errors.Is(err, unix.EXDEV) {
			added = append(added, id)
			return err
		}
		added = append(added, id)
		return s.copyTo(dir, id, kind)
	})
	return func() error {
		_, noCollector := os.Stat(s.repo.CommonDir + "/gc.pid")
		gone := func(id plumbing.Hash) bool { _, err := os.Lstat(odb.LoosePath(dir, id)); return err != nil }
		if len(added) > 0 && noCollector == nil || slices.ContainsFunc(added, gone) {
			return s.db.WritePack(dir, added)
		}
		return nil
	}, err
}

func (s *Store) copyTo(dir string, id plumbing.Hash, kind plumbing.ObjectType) error {
	_, size, err := s.db.Stat(id)
	if err != nil {
		return s.explain(err)
	}
	_, err = odb.Write(dir, kind, size, func(w io.Writer) error {
		return s.db.Copy(id, func(plumbing.ObjectType, int64) (io.Writer, error) { return w, nil })
	})
	return err
}
