package lock

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
)

func newLock(t *testing.T) Lock {
	return New(filepath.Join(t.TempDir(), "locks"), "door", "the doorman")
}

func TestSharersKeepOutOnlyWhoWantsItAlone(t *testing.T) {
	door := newLock(t)
	for range 2 {
		held, err := door.Share(t.Context(), func(text string) { t.Error(text) })
		if err != nil {
			t.Fatal(err)
		}
		defer held.Release()
	}
	if _, err := door.Try(); !errors.Is(err, ErrHeld) {
		t.Errorf("Try beside sharers: %v", err)
	}
	if New(door.file, "window", "").IsHeld() {
		t.Error("a lock of another name is held too")
	}
}

func TestALongWaitSaysForWhat(t *testing.T) {
	door := newLock(t)
	first, err := door.Try()
	if err != nil {
		t.Fatal(err)
	}
	var said string
	second, err := door.Wait(t.Context(), func(text string) {
		said = text
		first.Release()
	})
	if err != nil || said != "waiting for the doorman" {
		t.Fatalf("said %q, and returned %v", said, err)
	}
	second.Release()
	if door.IsHeld() {
		t.Error("it is held after its release")
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	door := newLock(t)
	held, err := door.Try()
	if err != nil {
		t.Fatal(err)
	}
	defer held.Release()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := door.Wait(ctx, func(string) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
