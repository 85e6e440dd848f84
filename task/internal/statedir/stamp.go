package statedir

import (
	"time"

	"golang.org/x/sys/unix"
)

// Stamp differs from an earlier one whenever a file, or the names in a directory, may have changed. It is zero for one that is missing.
type Stamp struct {
	inode         uint64
	size, changed int64
	// seen is set while the change is so recent that another could get the same time.
	seen int64
}

// StampOf returns that of a path.
func StampOf(path string) Stamp { return StampAt(unix.AT_FDCWD, path) }

// StampAt returns that of a name in an open directory, which is faster.
func StampAt(dir int, name string) Stamp {
	const clockStep = 20 * time.Millisecond
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, 0); err != nil {
		return Stamp{}
	}
	stamp := Stamp{inode: stat.Ino, size: stat.Size, changed: stat.Ctim.Nano()}
	if now := time.Now().UnixNano(); time.Duration(now-stamp.changed).Abs() < clockStep {
		stamp.seen = now
	}
	return stamp
}

// MarkChange gives [Repo.Tasks] a new stamp, which spares a watcher a look at each task. Without it, that sees the change later.
func (r Repo) MarkChange() { _ = unix.Utimes(r.Tasks(), nil) }

// Unseen returns a stamp that no path has.
func Unseen() Stamp { return Stamp{size: -1} }

// IsSettled reports whether the path existed, and would get the same stamp again if it has not changed.
func (s Stamp) IsSettled() bool { return !s.IsZero() && s.seen == 0 }

// IsZero reports whether the path was missing.
func (s Stamp) IsZero() bool { return s == Stamp{} }
