package worktree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
)

// A handle is an open directory. Paths below it are resolved with no link followed.
type handle int

const dirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

func openRoot(path string) (handle, error) {
	fd, err := unix.Open(path, dirFlags, 0)
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return handle(fd), nil
}

func (h handle) close() { unix.Close(int(h)) }

func (h handle) open(path string, flags int) (int, error) {
	return unix.Openat2(int(h), path, &unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH})
}

func (h handle) dir(path string) (handle, error) {
	fd, err := h.open(path, dirFlags)
	return handle(fd), err
}

// parent opens the directory of a path, and with create makes what is missing of it.
func (h handle) parent(path string, create bool) (handle, error) {
	dir := filepath.Dir(path)
	parent, err := h.dir(dir)
	if !create || !errors.Is(err, unix.ENOENT) || dir == "." {
		return parent, err
	}
	above, err := h.parent(dir, true)
	if err != nil {
		return -1, err
	}
	defer above.close()
	if err := unix.Mkdirat(int(above), filepath.Base(dir), 0o777); err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, err
	}
	return above.dir(filepath.Base(dir))
}

// unlock gives the owner back the access that a task took away.
func (h handle) unlock(path string) {
	fd, err := h.open(path, unix.O_PATH)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	need := uint32(0o600)
	if unix.Fstat(fd, &stat) == nil && isDir(&stat) {
		need = 0o700
	}
	if stat.Mode != 0 && stat.Mode&need != need {
		_ = unix.Chmod(fmt.Sprint("/proc/self/fd/", fd), stat.Mode&0o7777|need)
	}
}

// file opens a regular file.
func (h handle) file(path string) (*os.File, *unix.Stat_t, error) {
	fd, err := h.open(path, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil, nil, err
	}
	stat := new(unix.Stat_t)
	if err := unix.Fstat(fd, stat); err != nil || !modeOf(stat).IsFile() {
		unix.Close(fd)
		return nil, nil, errors.New("it is no longer a regular file")
	}
	_ = unix.SetNonblock(fd, false) // or os would offer it to the poller
	return os.NewFile(uintptr(fd), path), stat, nil
}

// text returns a file of rules, or nothing. git skips one of over 100 MB.
func (h handle) text(path string) string {
	file, stat, err := h.file(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	if stat.Size > 100<<20 {
		return ""
	}
	data, _ := io.ReadAll(file)
	return string(data)
}

func (h handle) stat(name string, stat *unix.Stat_t) error {
	return unix.Fstatat(int(h), name, stat, unix.AT_SYMLINK_NOFOLLOW)
}

func (h handle) readlink(name string) (string, error) {
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(int(h), name, buffer)
	return string(buffer[:max(n, 0)]), err
}

// entries lists the directory, once per handle.
func (h handle) entries() ([]fs.DirEntry, error) {
	fd, err := unix.FcntlInt(uintptr(h), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), fmt.Sprint("/proc/self/fd/", int(h)))
	defer dir.Close()
	return dir.ReadDir(-1)
}

func (h handle) names() ([]string, error) {
	entries, err := h.entries()
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	slices.Sort(names)
	return names, err
}

// remove deletes a name and all below it, whatever its modes.
func (h handle) remove(name string) error {
	err := unix.Unlinkat(int(h), name, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if !errors.Is(err, unix.EISDIR) {
		return err
	}
	h.unlock(name)
	dir, err := h.dir(name)
	if err != nil {
		return err
	}
	defer dir.close()
	names, err := dir.names()
	for _, kid := range names {
		if err := dir.remove(kid); err != nil {
			return err
		}
	}
	return errors.Join(err, unix.Unlinkat(int(h), name, unix.AT_REMOVEDIR))
}

// RemoveAll deletes a tree that confined code wrote, read-only directories included.
func RemoveAll(path string) error {
	parent, err := openRoot(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer parent.close()
	if err := parent.remove(filepath.Base(path)); err != nil {
		return &fs.PathError{Op: "remove", Path: path, Err: err}
	}
	return nil
}

// Size returns the disk space that a tree takes.
func Size(path string) (bytes int64) {
	_ = filepath.WalkDir(path, func(name string, _ fs.DirEntry, err error) error {
		if stat := new(unix.Stat_t); err == nil && unix.Lstat(name, stat) == nil {
			bytes += stat.Blocks * 512
		}
		return nil
	})
	return bytes
}

func isDir(stat *unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }

// modeOf is zero for what git cannot store.
func modeOf(stat *unix.Stat_t) gitsafe.Mode {
	switch kind := stat.Mode & unix.S_IFMT; {
	case kind == unix.S_IFDIR:
		return gitsafe.Dir
	case kind == unix.S_IFLNK:
		return gitsafe.Symlink
	case kind != unix.S_IFREG:
		return 0
	case stat.Mode&0o100 != 0:
		return gitsafe.Executable
	}
	return gitsafe.Regular
}

func stampOf(stat *unix.Stat_t) gitsafe.Stamp {
	return gitsafe.Stamp{Ctime: stat.Ctim.Nano(), Mtime: stat.Mtim.Nano(), Inode: uint32(stat.Ino), Size: uint32(stat.Size)}
}

// fileClock reads the clock that stamps files.
func fileClock() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now)
	return now.Nano()
}

// isRacy reports whether a change after the time now could leave the stamp as it is.
func isRacy(s gitsafe.Stamp, now int64) bool {
	if s.Ctime%int64(time.Second) == 0 { // a file system that counts in seconds
		now -= 2 * int64(time.Second)
	}
	return s.Ctime >= now
}

// pool runs jobs on every core, and in the caller when all are busy.
type pool struct{ errgroup.Group }

func newPool() *pool {
	p := &pool{}
	p.SetLimit(min(runtime.GOMAXPROCS(0), 16) + 1)
	return p
}

func (p *pool) run(job func() error) error {
	if p.TryGo(job) {
		return nil
	}
	return job()
}
