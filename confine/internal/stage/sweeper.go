package stage

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/landlock-lsm/go-landlock/landlock"
	"golang.org/x/sys/unix"
)

// sweeperMain empties a directory, outside which it can open and remove nothing. It starts no program.
func sweeperMain(dir string) error {
	if err := landlock.V2.RestrictPaths(landlock.RWDirs(dir)); err != nil {
		return fmt.Errorf("confine the sweeper: %w", err)
	}
	return Sweep(dir)
}

// Sweep removes all that a directory holds, after any other sweep of it has ended.
func Sweep(dir string) error {
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer handle.Close()
	_ = unix.Flock(int(handle.Fd()), unix.LOCK_EX) // without locks, two sweeps merely get in each other's way
	names, err := handle.Readdirnames(0)
	if err != nil {
		return err
	}
	var firstErr error
	for _, name := range names {
		if err := RemoveAll(filepath.Join(dir, name)); firstErr == nil {
			firstErr = err
		}
	}
	return firstErr
}
