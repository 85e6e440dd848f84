package gitsafe

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A lock is git's FILE.lock. It is a second name of a file in taskr's own
// directory that its holder keeps flocked, which is how a later taskr tells a
// dead holder's lock from a live one, and from git's.
type lock struct {
	*os.File
	target string
	held   bool
}

const lockPatience = 5 * time.Second

func (r *Repo) lockDir() string { return r.CommonDir + "/taskr/locks" }

func (r *Repo) lock(target string) (*lock, error) {
	for start, pause := time.Now(), time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		l, err := r.tryLock(target)
		// A directory can vanish too: git pack-refs removes the empty ones.
		if !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
			return l, err
		}
		if time.Since(start) > lockPatience {
			return nil, &ConflictError{Problem: target + ".lock exists", Remedy: "wait for the git command that holds it; if none is running, remove it"}
		}
		r.ReleaseStaleLocks()
		time.Sleep(pause)
	}
}

func (r *Repo) tryLock(target string) (*lock, error) {
	name := r.lockDir() + "/" + rand.Text()
	if err := errors.Join(os.MkdirAll(r.lockDir(), 0o777), os.MkdirAll(filepath.Dir(target), 0o777)); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	l := &lock{File: file, target: target}
	if err = errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_EX), os.Symlink(target+".lock", name+".of")); err == nil {
		err = os.Link(name, target+".lock")
	}
	if l.held = err == nil; !l.held {
		l.release()
		return nil, err
	}
	return l, nil
}

// commit makes what was written to the lock the target's content.
func (l *lock) commit() error {
	err := os.Rename(l.target+".lock", l.target)
	l.held = err != nil
	return err
}

func (l *lock) release() {
	if l.held {
		os.Remove(l.target + ".lock")
	}
	os.Remove(l.Name() + ".of")
	os.Remove(l.Name())
	l.Close()
}

// ReleaseStaleLocks removes the lock files of a taskr that was killed.
func (r *Repo) ReleaseStaleLocks() {
	entries, _ := os.ReadDir(r.lockDir())
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".of") {
			continue
		}
		file, err := os.Open(r.lockDir() + "/" + entry.Name())
		if err != nil {
			continue
		}
		if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
			file.Close()
			continue
		}
		name, _ := os.Readlink(file.Name() + ".of")
		mine, mineErr := file.Stat()
		current, currentErr := os.Stat(name)
		(&lock{file, strings.TrimSuffix(name, ".lock"), mineErr == nil && currentErr == nil && os.SameFile(mine, current)}).release()
	}
}
