package statcache

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
)

// ModeOf returns the mode under which git stores a file. It is zero for what
// git cannot store, such as a FIFO or a socket.
func ModeOf(stat *unix.Stat_t) gitsafe.Mode {
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return gitsafe.Dir
	case unix.S_IFLNK:
		return gitsafe.Symlink
	case unix.S_IFREG:
		if stat.Mode&unix.S_IXUSR != 0 {
			return gitsafe.Executable
		}
		return gitsafe.Regular
	}
	return 0
}

// StampOf returns the part of a status by which a change is noticed.
func StampOf(stat *unix.Stat_t) gitsafe.Stamp {
	return gitsafe.Stamp{
		Ctime: stat.Ctim.Nano(),
		Mtime: stat.Mtim.Nano(),
		Inode: uint32(stat.Ino),
		Size:  uint32(stat.Size),
	}
}

// Now reads, in nanoseconds, the clock from which the kernel takes the times of
// files. It ticks only every few milliseconds.
func Now() int64 {
	var now unix.Timespec
	// A failure leaves zero, which makes every stamp racy. That is slow but safe.
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now)
	return now.Nano()
}

// IsRacy reports whether a change after the time now could leave a stamp as it
// is, because the clock has not ticked since the previous change.
func IsRacy(stamp gitsafe.Stamp, now int64) bool {
	const second = int64(time.Second)
	if stamp.Ctime%second == 0 {
		// This file system seems to count in seconds. FAT counts in twos.
		now -= 2 * second
	}
	return stamp.Ctime >= now
}

// WaitForTick waits until the clock is past ctime, for about 10 ms at most. From
// then on, any change to a file with that ctime shows in its stamp.
func WaitForTick(ctime int64) {
	for range 20 {
		if Now() > ctime {
			return
		}
		time.Sleep(500 * time.Microsecond)
	}
}
