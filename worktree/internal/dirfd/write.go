package dirfd

import (
	"errors"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// File is the descriptor of a file that is open for writing. A checkout creates
// so many files that the set-up of an os.File for each would slow it down.
type File int

// Write writes all of p.
func (f File) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) {
		n, err := unix.Write(int(f), p[written:])
		if err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

// Stat returns the file's status.
func (f File) Stat() (unix.Stat_t, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(f), &stat)
	return stat, err
}

// Chmod sets the file's permissions.
func (f File) Chmod(mode fs.FileMode) error {
	return unix.Fchmod(int(f), uint32(mode.Perm()))
}

// Close releases the descriptor.
func (f File) Close() error {
	return unix.Close(int(f))
}

// Create creates a file. It fails with EEXIST if the name is taken, even by a link.
func (d Dir) Create(name string, mode fs.FileMode) (File, error) {
	const flags = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC
	fd, err := unix.Openat(int(d), name, flags, uint32(mode.Perm()))
	return File(fd), err
}

// CreateElsewhere creates a file that inherits from d, but has its name in another
// directory. Not every file system can do that.
func (d Dir) CreateElsewhere(other Dir, name string, mode fs.FileMode) (File, error) {
	fd, err := unix.Openat(int(d), ".", unix.O_WRONLY|unix.O_TMPFILE|unix.O_CLOEXEC, uint32(mode.Perm()))
	if err != nil {
		return File(invalid), err
	}
	if err := unix.Linkat(unix.AT_FDCWD, procPath(fd), int(other), name, unix.AT_SYMLINK_FOLLOW); err != nil {
		unix.Close(fd)
		return File(invalid), err
	}
	return File(fd), nil
}

// Mkdir creates a directory.
func (d Dir) Mkdir(name string) error {
	return unix.Mkdirat(int(d), name, 0o777)
}

// Symlink creates a link to target.
func (d Dir) Symlink(target, name string) error {
	return unix.Symlinkat(target, int(d), name)
}

// Unlink removes anything but a directory.
func (d Dir) Unlink(name string) error {
	return unix.Unlinkat(int(d), name, 0)
}

// Rmdir removes an empty directory.
func (d Dir) Rmdir(name string) error {
	return unix.Unlinkat(int(d), name, unix.AT_REMOVEDIR)
}

// RenameInto moves a name to a directory, and replaces what had the new name there.
func (d Dir) RenameInto(oldName string, to Dir, newName string) error {
	return unix.Renameat(int(d), oldName, int(to), newName)
}

// MoveOut moves a name out of the directory, to a trusted path.
func (d Dir) MoveOut(name, destination string) error {
	return unix.Renameat(int(d), name, unix.AT_FDCWD, destination)
}

// MoveIn moves a trusted path into the directory. It fails if the name is taken.
func (d Dir) MoveIn(source, name string) error {
	return unix.Renameat2(unix.AT_FDCWD, source, int(d), name, unix.RENAME_NOREPLACE)
}

// Chmod sets the permissions of the directory itself.
func (d Dir) Chmod(mode fs.FileMode) error {
	return unix.Fchmod(int(d), uint32(mode.Perm()))
}

// SetMtime sets the modification time of a name. For a link, that is the link's own.
func (d Dir) SetMtime(name string, mtime unix.Timespec) error {
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, mtime}
	return unix.UtimesNanoAt(int(d), name, times, unix.AT_SYMLINK_NOFOLLOW)
}

// CreateParent is [Dir.OpenParent] that first creates the missing directories.
func (d Dir) CreateParent(path string) (Dir, error) {
	parentPath := filepath.Dir(path)
	parent, err := d.OpenDir(parentPath)
	if !errors.Is(err, unix.ENOENT) || parentPath == "." {
		return parent, err
	}
	grandparent, err := d.CreateParent(parentPath)
	if err != nil {
		return invalid, err
	}
	defer grandparent.Close()
	name := filepath.Base(parentPath)
	if err := grandparent.Mkdir(name); err != nil && !errors.Is(err, unix.EEXIST) {
		return invalid, err
	}
	return grandparent.OpenDir(name)
}

// WriteFile writes a new file in place of whatever is at path, and creates the
// missing directories above it.
func (d Dir) WriteFile(path string, data []byte, mode fs.FileMode) error {
	parent, err := d.CreateParent(path)
	if err != nil {
		return err
	}
	defer parent.Close()
	name := filepath.Base(path)
	if err := parent.RemoveAll(name); err != nil {
		return err
	}
	file, err := parent.Create(name, mode)
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		file.Close()
		return err
	}
	return file.Close()
}

// MakeAccessible lets the owner read and write path again, and enter it if it
// is a directory. It reports no failure: the access that follows it will.
func (d Dir) MakeAccessible(path string) {
	// O_PATH needs no permission on the file itself.
	fd, err := d.open(path, unix.O_PATH)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return
	}
	needed := uint32(0o600)
	if IsDir(&stat) {
		needed = 0o700
	}
	if stat.Mode&needed != needed {
		// fchmod refuses an O_PATH descriptor.
		_ = unix.Chmod(procPath(fd), stat.Mode&0o7777|needed)
	}
}

// RemoveAll removes a name and everything below it, whatever the permissions
// there. A name that does not exist is no error.
func (d Dir) RemoveAll(name string) error {
	err := d.Unlink(name)
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	if !errors.Is(err, unix.EISDIR) {
		return err
	}
	d.MakeAccessible(name)
	dir, err := d.OpenDir(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	children, err := dir.Names()
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := dir.RemoveAll(child); err != nil {
			return err
		}
	}
	return d.Rmdir(name)
}
