package stage

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"
)

// LowerPriority has this process, and all that it starts, give way to others for the CPU and the disk.
func LowerPriority() error {
	const (
		lowNice = 10
		// The lowest level of the class "best effort". The class "idle" could starve a process that holds a lock.
		lowIO        = 2<<13 | 7
		ioForProcess = 1
	)
	// Both priorities belong to threads, so every thread sets its own.
	if niceness() < lowNice {
		if _, _, errno := psx.Syscall3(unix.SYS_SETPRIORITY, unix.PRIO_PROCESS, 0, lowNice); errno != 0 {
			return fmt.Errorf("lower the CPU priority: %w", errno)
		}
	}
	if _, _, errno := psx.Syscall3(unix.SYS_IOPRIO_SET, ioForProcess, 0, lowIO); errno != 0 {
		return fmt.Errorf("lower the I/O priority: %w", errno)
	}
	if session, err := unix.Getsid(0); err == nil && session == os.Getpid() {
		shareNicenessWithSession()
	}
	return nil
}

func niceness() int {
	const offset = 20 // the system call returns this less the niceness
	priority, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	if err != nil {
		return 0
	}
	return offset - priority
}

// shareNicenessWithSession makes this process's niceness count against other sessions. Most kernels
// divide the CPU among sessions first, and each sandbox is one. See "The autogroup feature" in sched(7).
func shareNicenessWithSession() {
	nice := niceness()
	if nice <= 0 {
		return
	}
	autogroup, err := os.OpenFile("/proc/self/autogroup", os.O_WRONLY, 0)
	if err != nil {
		return // this kernel does not
	}
	go func() {
		defer autogroup.Close()
		// The kernel takes ten such writes a second, from all users together.
		for {
			if _, err := unix.Write(int(autogroup.Fd()), []byte(strconv.Itoa(nice))); !errors.Is(err, unix.EAGAIN) {
				return
			}
			time.Sleep(100 * time.Millisecond)
		}
	}()
}
