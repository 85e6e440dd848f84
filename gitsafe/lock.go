package gitsafe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe/internal/refs"
)

// A fileLock is git's lock on a file: whoever creates FILE.lock may write the
// new content there, and rename it to FILE.
//
// A lock of git's that outlives its process must be removed by hand. To spare
// the user that, taskr makes FILE.lock a hard link to a backing file in
// [Repo.lockDir], on which it holds flock. A symbolic link beside the backing
// file points to FILE.lock. If a later taskr gets the flock, the holder is dead;
// and if FILE.lock is still the same file, it is not git's and can be removed.
type fileLock struct {
	target  string
	backing *os.File
	// held means that FILE.lock exists and is this lock's.
	held bool
}

// pointerSuffix makes the name of a backing file into that of its symbolic link.
const pointerSuffix = ".of"

const (
	lockTimeout  = 5 * time.Second
	lockPatience = 300 * time.Millisecond // how long a wait may go unexplained
	maxLockPause = 50 * time.Millisecond
)

func (l *fileLock) path() string        { return l.target + refs.LockSuffix }
func (l *fileLock) pointerPath() string { return l.backing.Name() + pointerSuffix }

// lock locks target, and waits a few seconds if somebody else has it.
func (r *Repo) lock(target string) (*fileLock, error) {
	var waited time.Duration // the sum of the pauses, so that time spent suspended does not count
	pause := time.Millisecond
	for {
		lock, err := r.tryLock(target)
		if err == nil {
			return lock, nil
		}
		taken := errors.Is(err, fs.ErrExist)
		dirVanished := errors.Is(err, fs.ErrNotExist) // git pack-refs removes empty directories
		if !taken && !dirVanished {
			return nil, fmt.Errorf("lock %s: %w", target, err)
		}
		if waited > lockTimeout {
			return nil, &ConflictError{
				Problem: fmt.Sprintf("%s%s exists", target, refs.LockSuffix),
				Remedy:  "wait for the git command that holds it; if none is running, remove it",
			}
		}
		losesPatience := waited < lockPatience && waited+pause >= lockPatience
		if losesPatience && r.Notice != nil {
			r.Notice("waiting for the git command that holds " + target + refs.LockSuffix)
		}
		r.ReleaseStaleLocks()
		time.Sleep(pause)
		waited += pause
		pause = min(2*pause, maxLockPause)
	}
}

// replaceFile gives a file new content, under git's lock.
func (r *Repo) replaceFile(path, text string) error {
	lock, err := r.lock(path)
	if err != nil {
		return err
	}
	defer lock.release()
	if err := lock.write([]byte(text)); err != nil {
		return err
	}
	return lock.commit()
}

// tryLock locks target, or fails with [fs.ErrExist] if somebody else has it.
func (r *Repo) tryLock(target string) (*fileLock, error) {
	if err := r.sharing().MkdirAll(filepath.Dir(target)); err != nil {
		return nil, err
	}
	// Everybody who writes needs these, and they may be older than the sharing. Only their owner can mend that.
	_ = r.sharing().Adjust(r.taskrDir())
	_ = r.sharing().Adjust(r.lockDir())
	backing, err := r.CreateTemp(r.lockDir(), "", 0o666)
	if err != nil {
		return nil, err
	}
	lock := &fileLock{target: target, backing: backing}
	if err := lock.acquire(); err != nil {
		lock.release()
		return nil, err
	}
	return lock, nil
}

// acquire creates FILE.lock last, so that it never exists without the means to clean it up.
func (l *fileLock) acquire() error {
	if err := unix.Flock(int(l.backing.Fd()), unix.LOCK_EX); err != nil {
		return os.NewSyscallError("flock", err)
	}
	if err := os.Symlink(l.path(), l.pointerPath()); err != nil {
		return err
	}
	if err := os.Link(l.backing.Name(), l.path()); err != nil {
		return err
	}
	l.held = true
	return nil
}

// write adds to the target's new content.
func (l *fileLock) write(data []byte) error {
	_, err := l.backing.Write(data)
	return err
}

// sync flushes the new content to the disk.
func (l *fileLock) sync() error { return l.backing.Sync() }

// commit replaces the target with what was written, which also unlocks it.
func (l *fileLock) commit() error { return l.renameTo(l.target) }

func (l *fileLock) renameTo(path string) error {
	if err := os.Rename(l.path(), path); err != nil {
		return err
	}
	l.held = false
	return nil
}

// release unlocks the target, unless commit has done so, and removes the lock's files.
func (l *fileLock) release() {
	if l.held {
		os.Remove(l.path())
		l.held = false
	}
	os.Remove(l.pointerPath())
	os.Remove(l.backing.Name())
	l.backing.Close()
}

// ReleaseStaleLocks removes the lock files of a taskr that was killed.
func (r *Repo) ReleaseStaleLocks() {
	for _, entry := range listOptional(r.lockDir()) {
		if !strings.HasSuffix(entry.Name(), pointerSuffix) {
			releaseIfStale(filepath.Join(r.lockDir(), entry.Name()))
		}
	}
}

// releaseIfStale takes over the lock behind a backing file and releases it, if its holder is dead.
func releaseIfStale(backingPath string) {
	backing, err := os.Open(backingPath)
	if err != nil {
		return // its holder has just released it
	}
	if err := unix.Flock(int(backing.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		backing.Close()
		return
	}
	stale := &fileLock{backing: backing}
	// Without a pointer, the holder died before it created FILE.lock.
	if lockPath, err := os.Readlink(stale.pointerPath()); err == nil {
		stale.target = strings.TrimSuffix(lockPath, refs.LockSuffix)
		stale.held = isSameFile(backing, lockPath)
	}
	stale.release()
}

func isSameFile(file *os.File, path string) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(path)
	if err != nil {
		return false
	}
	return os.SameFile(opened, named)
}
