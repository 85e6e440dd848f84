// Package lock provides named locks between and within processes. They are
// byte ranges of one file, so the kernel frees a dead holder's and nothing is left to clean up.
package lock

import (
	"context"
	"errors"
	"hash/fnv"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ErrHeld means that somebody else has the lock.
var ErrHeld = errors.New("the lock is held")

// File is the path of the file that carries the locks.
type File string

func span(name string, kind int16) *unix.Flock_t {
	sum := fnv.New64a()
	sum.Write([]byte(name))
	return &unix.Flock_t{Type: kind, Start: int64(sum.Sum64() >> 2), Len: 1}
}

func (f File) take(name string, kind int16) (release func(), err error) {
	file, err := os.OpenFile(string(f), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, span(name, kind)); err != nil {
		if file.Close(); errors.Is(err, unix.EAGAIN) {
			return nil, ErrHeld
		}
		return nil, err
	}
	return func() {
		// Closing is not enough while a child that has not yet executed shares the descriptor.
		_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, span(name, unix.F_UNLCK))
		file.Close()
	}, nil
}

// Try takes a lock alone, or returns ErrHeld.
func (f File) Try(name string) (release func(), err error) { return f.take(name, unix.F_WRLCK) }

// Share takes a lock that others may share, once nobody has it alone.
func (f File) Share(name string) (release func(), err error) {
	return f.wait(context.Background(), name, unix.F_RDLCK)
}

// Wait takes a lock alone once it is free.
func (f File) Wait(ctx context.Context, name string) (release func(), err error) {
	return f.wait(ctx, name, unix.F_WRLCK)
}

func (f File) wait(ctx context.Context, name string, kind int16) (release func(), err error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if release, err := f.take(name, kind); !errors.Is(err, ErrHeld) {
			return release, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// Held reports whether anybody has a lock, without taking it.
func (f File) Held(name string) bool {
	file, err := os.Open(string(f))
	if err != nil {
		return false
	}
	defer file.Close()
	state := span(name, unix.F_WRLCK)
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, state) == nil && state.Type != unix.F_UNLCK
}
