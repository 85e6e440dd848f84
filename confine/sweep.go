package confine

import (
	"fmt"
	"os"
	"syscall"

	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// Sweep removes all that a directory holds, whatever the permissions there. It
// waits for a sweep of it that is under way. Nothing may be writing there.
func Sweep(dir string) error { return stage.Sweep(dir) }

// StartSweep leaves a [Sweep] to a process that is confined to the directory, and may outlive this one.
func StartSweep(dir string) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return fmt.Errorf("start to empty %s: %w", dir, err)
	}
	defer null.Close()
	attr := stageAttr([]uintptr{null.Fd(), null.Fd(), null.Fd(), null.Fd()})
	pid, err := syscall.ForkExec(ownExecutable, []string{stage.SweeperName, dir}, attr)
	if err != nil {
		return fmt.Errorf("start to empty %s: %w", dir, err)
	}
	go awaitExit(pid)
	return nil
}
