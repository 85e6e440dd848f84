// Package dirfd works on the files below an open directory that untrusted code
// may have written. It follows no symbolic link, never leaves the directory,
// and never waits on a FIFO.
//
// A parameter called path may have several components, and one called name has
// exactly one. The methods return the kernel's bare error, because only their
// caller knows the whole path to put in a message.
package dirfd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Dir is the descriptor of an open directory.
type Dir int

// invalid is the Dir that is returned together with an error.
const invalid Dir = -1

const dirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// Open opens the directory at a trusted path, whose last component must not be a link.
func Open(path string) (Dir, error) {
	fd, err := unix.Open(path, dirFlags, 0)
	if err != nil {
		return invalid, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return Dir(fd), nil
}

// Close releases the descriptor.
func (d Dir) Close() {
	unix.Close(int(d))
}

// open fails if any component of path is a link, or if path leads out of d.
func (d Dir) open(path string, flags int) (int, error) {
	return unix.Openat2(int(d), path, &unix.OpenHow{
		Flags:   uint64(flags | unix.O_CLOEXEC),
		Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH,
	})
}

// OpenDir opens a directory below d.
func (d Dir) OpenDir(path string) (Dir, error) {
	fd, err := d.open(path, dirFlags)
	if err != nil {
		return invalid, err
	}
	return Dir(fd), nil
}

// OpenParent opens the directory that contains path.
func (d Dir) OpenParent(path string) (Dir, error) {
	return d.OpenDir(filepath.Dir(path))
}

// OpenFile opens a regular file for reading, and returns its status as well.
func (d Dir) OpenFile(path string) (*os.File, unix.Stat_t, error) {
	var stat unix.Stat_t
	// Without O_NONBLOCK, opening a FIFO would wait for a writer.
	fd, err := d.open(path, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil, stat, err
	}
	if err := unix.Fstat(fd, &stat); err != nil {
		unix.Close(fd)
		return nil, stat, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		unix.Close(fd)
		return nil, stat, errors.New("it is no longer a regular file")
	}
	// os.NewFile would spend a system call on offering a non-blocking file to the poller.
	_ = unix.SetNonblock(fd, false)
	return os.NewFile(uintptr(fd), path), stat, nil
}

// ReadFile returns the content of a regular file of at most maxSize bytes.
func (d Dir) ReadFile(path string, maxSize int64) ([]byte, error) {
	file, stat, err := d.OpenFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if stat.Size > maxSize {
		return nil, fmt.Errorf("it is larger than %d bytes", maxSize)
	}
	return io.ReadAll(file)
}

// Lstat returns the status of a name. For a link, that is the link's own.
func (d Dir) Lstat(name string) (unix.Stat_t, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(int(d), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

// IsDir reports whether a status is a directory's.
func IsDir(stat *unix.Stat_t) bool {
	return stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

// Readlink returns the target of a link.
func (d Dir) Readlink(name string) (string, error) {
	buffer := make([]byte, unix.PathMax)
	length, err := unix.Readlinkat(int(d), name, buffer)
	if err != nil {
		return "", err
	}
	return string(buffer[:length]), nil
}

// ReadDir lists the directory in no particular order. It moves the descriptor's
// offset to the end, so each Dir can be listed only once.
func (d Dir) ReadDir() ([]fs.DirEntry, error) {
	duplicate, err := unix.FcntlInt(uintptr(d), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	// Where a file system does not report an entry's type, os looks it up below this name.
	file := os.NewFile(uintptr(duplicate), procPath(int(d)))
	defer file.Close()
	return file.ReadDir(-1)
}

// Names is [Dir.ReadDir] for the names alone, sorted.
func (d Dir) Names() ([]string, error) {
	entries, err := d.ReadDir()
	if err != nil {
		return nil, err
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	slices.Sort(names)
	return names, nil
}

// procPath returns a path that leads to whatever a descriptor has open.
func procPath(fd int) string {
	return filepath.Join("/proc/self/fd", strconv.Itoa(fd))
}
