package gitsafe

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe/internal/odb"
	"github.com/taskr-dev/taskr/gitsafe/internal/refs"
)

// RefUpdate moves a ref, if it is still at From. A zero From creates the ref,
// and a zero To deletes it.
type RefUpdate struct {
	Name     string
	From, To Hash
	// Reason is the message for the reflog.
	Reason string
	// Store, if set, holds objects that To needs.
	Store *Store
	// Known are commits, beside From, whose objects the repository already has.
	Known []Hash
}

func (u RefUpdate) ref() plumbing.ReferenceName { return plumbing.ReferenceName(u.Name) }
func (u RefUpdate) deletes() bool               { return u.To.IsZero() }
func (u RefUpdate) creates() bool               { return u.From.IsZero() && !u.deletes() }

// UpdateRef carries out an update. It writes the objects first, so that
// whenever the process is killed, the ref points to a complete commit.
func (r *Repo) UpdateRef(u RefUpdate) error {
	if !refs.ValidName(u.ref()) || !refs.IsShared(u.ref()) {
		return &RepoError{
			Problem: fmt.Sprintf("%q is not a valid ref name", u.Name),
			Remedy:  "see `git help check-ref-format`",
		}
	}
	if u.creates() {
		if err := r.CheckFree(u.Name); err != nil {
			return err
		}
	}
	if u.Store == nil {
		if err := r.requireObject(u); err != nil {
			return err
		}
		return r.compareAndSwap(u)
	}
	published, err := u.Store.publish(u.To, append(slices.Clone(u.Known), u.From))
	if err != nil {
		return err
	}
	if err := r.compareAndSwap(u); err != nil {
		return err
	}
	return u.Store.repackIfPruned(published)
}

// requireObject refuses to point a ref at a missing object, which would break git's fetch and gc.
func (r *Repo) requireObject(u RefUpdate) error {
	repository := odb.Open("", r.objectsDir())
	defer repository.Close()
	if u.deletes() || repository.Has(u.To.id()) {
		return nil
	}
	return &RepoError{
		Problem: fmt.Sprintf("%s cannot point to %s, which the repository does not have", u.Name, u.To),
		Remedy:  "fetch that commit first",
	}
}

// compareAndSwap changes the ref under git's lock, if it is still at u.From.
func (r *Repo) compareAndSwap(u RefUpdate) error {
	if u.deletes() {
		// Deferred first, so that it runs once the lock file has left the directory.
		defer r.removeEmptyParents(u.Name)
	}
	lock, err := r.lock(r.refStorage().LoosePath(u.ref()))
	if err != nil {
		return err
	}
	defer lock.release()

	current, err := r.Ref(u.Name)
	if err != nil {
		return err
	}
	if current != u.From {
		return &ConflictError{Problem: u.Name + " has moved meanwhile", Remedy: "run the command again", Moved: true}
	}
	if u.deletes() {
		return r.deleteRef(u.ref())
	}
	if err := r.writeRef(lock, u); err != nil {
		return fmt.Errorf("update %s: %w", u.Name, err)
	}
	return nil
}

// writeRef gives a locked ref its new value, in git's order: sync, reflog, rename.
func (r *Repo) writeRef(lock *fileLock, u RefUpdate) error {
	if err := lock.write([]byte(u.To.String() + "\n")); err != nil {
		return err
	}
	if err := lock.sync(); err != nil {
		return err
	}
	if err := r.appendReflog(u.ref(), u); err != nil {
		return err
	}
	if r.Branch() == u.Name {
		// The branch's own reflog already has the move, so this may fail.
		_ = r.appendReflog(plumbing.HEAD, u)
	}
	removeIfEmptyDir(lock.target) // left by refs that were below this name
	return lock.commit()
}

// appendReflog records an update in the reflog of name.
func (r *Repo) appendReflog(name plumbing.ReferenceName, u RefUpdate) error {
	var line bytes.Buffer
	fmt.Fprintf(&line, "%s %s ", u.From, u.To)
	signature := r.signature(committer)
	if err := signature.Encode(&line); err != nil {
		return err
	}
	reasonOnOneLine := strings.Join(strings.Fields(u.Reason), " ")
	fmt.Fprintf(&line, "\t%s\n", reasonOnOneLine)

	reflog := r.reflogPath(name)
	removeIfEmptyDir(reflog) // left by refs that were below this name
	return r.sharing().CreateIn(filepath.Dir(reflog), func() error { return r.appendLine(reflog, line.Bytes()) })
}

func (r *Repo) appendLine(reflog string, line []byte) error {
	file, err := os.OpenFile(reflog, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	_ = r.sharing().Adjust(reflog) // only its owner can, and it may be another user's
	if _, err := file.Write(line); err != nil {
		return err
	}
	return file.Close()
}

// deleteRef removes a locked ref and its reflog. It holds the lock of
// packed-refs throughout, so that git pack-refs cannot bring the ref back.
func (r *Repo) deleteRef(name plumbing.ReferenceName) error {
	storage := r.refStorage()
	packedLock, err := r.lock(storage.PackedPath())
	if err != nil {
		return err
	}
	defer packedLock.release()
	if err := r.removePackedRef(name); err != nil {
		return fmt.Errorf("remove %s from packed-refs: %w", name, err)
	}
	os.Remove(r.reflogPath(name)) // there may be none, and a leftover does no harm
	err = os.Remove(storage.LoosePath(name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("delete %s: %w", name, err)
	}
	return nil
}

// removePackedRef rewrites packed-refs, whose lock the caller holds, without one ref.
func (r *Repo) removePackedRef(name plumbing.ReferenceName) error {
	storage := r.refStorage()
	before, err := storage.ReadPacked()
	if err != nil {
		return err
	}
	after := refs.WithoutPacked(before, name)
	if after == before {
		return nil
	}
	// Committing the caller's lock would release it too early. A second lock
	// serves as the temporary file, since it is cleaned up if taskr is killed.
	temp, err := r.tryLock(storage.PackedPath() + ".taskr")
	if err != nil {
		return err
	}
	defer temp.release()
	if err := temp.write([]byte(after)); err != nil {
		return err
	}
	if err := temp.sync(); err != nil {
		return err
	}
	return temp.renameTo(storage.PackedPath())
}

// removeEmptyParents removes the directories that held only a deleted ref or its reflog.
func (r *Repo) removeEmptyParents(name string) {
	for _, parent := range refAndParents(path.Dir(name)) {
		dir := plumbing.ReferenceName(parent)
		removeIfEmptyDir(r.refStorage().LoosePath(dir))
		removeIfEmptyDir(r.reflogPath(dir))
	}
}

// removeIfEmptyDir relies on rmdir to refuse anything but an empty directory.
func removeIfEmptyDir(dir string) { _ = unix.Rmdir(dir) }
