// Package lock provides named locks between and within processes. They are byte
// ranges of one file, so the kernel frees a dead holder's, and nothing is left
// to clean up. Package statedir names all of taskr's.
package lock

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// ErrHeld means that somebody else has the lock.
var ErrHeld = errors.New("the lock is held")

const (
	// patience is how long a wait may go unexplained.
	patience = 300 * time.Millisecond
	// longestPause is between two tries. The kernel's own waiting cannot be cancelled.
	longestPause = 50 * time.Millisecond
)

// Lock is one lock. It can be held by one alone, or shared by many.
type Lock struct {
	file   string
	offset int64
	holder string
}

// New returns the lock with a name in a file. Holder completes the words "waiting for".
func New(file, name, holder string) Lock {
	sum := fnv.New64a()
	sum.Write([]byte(name))
	return Lock{file: file, offset: int64(sum.Sum64() >> 2), holder: holder}
}

// Try takes the lock alone, or returns [ErrHeld].
func (l Lock) Try() (*Held, error) { return l.take(unix.F_WRLCK) }

// TryShare takes the lock beside others who share it, or returns [ErrHeld].
func (l Lock) TryShare() (*Held, error) { return l.take(unix.F_RDLCK) }

// Wait takes the lock alone, once it is free. If that takes a while, notice is told why.
func (l Lock) Wait(ctx context.Context, notice func(string)) (*Held, error) {
	return l.wait(ctx, unix.F_WRLCK, notice)
}

// WaitUnless is [Lock.Wait] that returns [ErrHeld] as soon as somebody has another lock too.
func (l Lock) WaitUnless(ctx context.Context, other Lock, notice func(string)) (held *Held, err error) {
	waitErr := l.retry(ctx, notice, func() bool {
		held, err = l.Try()
		return !errors.Is(err, ErrHeld) || other.IsHeld()
	})
	if waitErr != nil {
		return nil, waitErr
	}
	return held, err
}

// Share takes the lock beside others who share it, once nobody has it alone.
func (l Lock) Share(ctx context.Context, notice func(string)) (*Held, error) {
	return l.wait(ctx, unix.F_RDLCK, notice)
}

// AwaitRelease returns once nobody has the lock, without taking it. Until then it keeps calling urge.
func (l Lock) AwaitRelease(ctx context.Context, notice func(string), urge func()) error {
	return l.retry(ctx, notice, func() bool {
		if !l.IsHeld() {
			return true
		}
		urge()
		return false
	})
}

// IsHeld reports whether anybody has the lock, the caller included, without taking it.
func (l Lock) IsHeld() bool {
	file, err := os.Open(l.file)
	if err != nil {
		return false // whoever takes a lock creates the file
	}
	defer file.Close()
	state := l.span(unix.F_WRLCK)
	err = unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, state)
	return err == nil && state.Type != unix.F_UNLCK
}

func (l Lock) span(kind int16) *unix.Flock_t {
	return &unix.Flock_t{Type: kind, Start: l.offset, Len: 1}
}

func (l Lock) take(kind int16) (*Held, error) {
	file, err := os.OpenFile(l.file, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("take a lock: %w", err)
	}
	err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, l.span(kind))
	if err == nil {
		return &Held{lock: l, file: file}, nil
	}
	file.Close()
	if errors.Is(err, unix.EAGAIN) {
		return nil, ErrHeld
	}
	return nil, fmt.Errorf("take a lock in %s: %w", l.file, err)
}

func (l Lock) wait(ctx context.Context, kind int16, notice func(string)) (held *Held, err error) {
	waitErr := l.retry(ctx, notice, func() bool {
		held, err = l.take(kind)
		return !errors.Is(err, ErrHeld)
	})
	if waitErr != nil {
		return nil, waitErr
	}
	return held, err
}

func (l Lock) retry(ctx context.Context, notice func(string), try func() bool) error {
	return Await(ctx, l.holder, notice, try)
}

// Await calls try until that succeeds. If that takes a while, it tells notice whom it waits for.
func Await(ctx context.Context, whom string, notice func(string), try func() bool) error {
	explain := time.After(patience)
	for pause := time.Millisecond; !try(); pause = min(2*pause, longestPause) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-explain:
			notice("waiting for " + whom)
		case <-time.After(pause):
		}
	}
	return nil
}

// Held is a lock that has been taken.
type Held struct {
	lock    Lock
	file    *os.File
	release sync.Once
}

// Release gives the lock up. It may be called again.
func (h *Held) Release() {
	h.release.Do(func() {
		// Closing is not enough while a child that has not yet executed shares the descriptor.
		_ = unix.FcntlFlock(h.file.Fd(), unix.F_OFD_SETLK, h.lock.span(unix.F_UNLCK))
		h.file.Close()
	})
}
