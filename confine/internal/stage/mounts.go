package stage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Devices are the device nodes that every sandbox can use.
var Devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// TempDirs are private and in memory where there are namespaces.
var TempDirs = []string{"/tmp", "/var/tmp", "/dev/shm"}

// A graft is a detached mount and the place where it belongs.
type graft struct {
	Mount
	fd int
}

// buildRoot replaces the file system with the spec's. Every source is taken
// first and attached only after the old root is gone, so that a link which a
// task planted on the way to a target cannot lead outside.
func (r *runner) buildRoot() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	grafts, err := pseudoFileSystems()
	if err != nil {
		return err
	}
	for _, m := range r.Mounts {
		fd, err := detach(m)
		if err != nil {
			return fmt.Errorf("mount %s: %w", m.Target, err)
		}
		grafts = append(grafts, graft{m, fd})
	}
	if err := pivot(); err != nil {
		return fmt.Errorf("change the root: %w", err)
	}
	for _, g := range grafts {
		if err := g.attach(); err != nil {
			return fmt.Errorf("mount %s: %w", g.Target, err)
		}
	}
	return unix.MountSetattr(unix.AT_FDCWD, "/", 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

func pseudoFileSystems() ([]graft, error) {
	var grafts []graft
	var errs []error
	add := func(target string, fd int, err error) {
		grafts = append(grafts, graft{Mount{Target: target}, fd})
		if err != nil {
			errs = append(errs, fmt.Errorf("mount %s: %w", target, err))
		}
	}
	procAttr := unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_NOEXEC
	if os.Geteuid() == 0 {
		procAttr |= unix.MOUNT_ATTR_RDONLY // uid 0 may write /proc/sys without any capability
	}
	fd, err := newFileSystem("proc", procAttr)
	add("/proc", fd, err)
	fd, err = newFileSystem("devpts", unix.MOUNT_ATTR_NOEXEC, "ptmxmode=0666", "mode=0620")
	add("/dev/pts", fd, err)
	for _, target := range TempDirs {
		fd, err = newFileSystem("tmpfs", unix.MOUNT_ATTR_NODEV, "mode=1777")
		add(target, fd, err)
	}
	for _, device := range Devices {
		fd, err = clone(device, unix.MOUNT_ATTR_RDONLY)
		add(device, fd, err)
	}
	for name, text := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2",
	} {
		grafts = append(grafts, graft{Mount: Mount{Kind: Symlink, Source: text, Target: "/dev/" + name}})
	}
	return grafts, errors.Join(errs...)
}

func detach(m Mount) (int, error) {
	switch m.Kind {
	case ReadOnly:
		return clone(m.Source, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
	case Writable:
		return clone(m.Source, unix.MOUNT_ATTR_NODEV)
	case Mask:
		if info, err := os.Stat(m.Target); err == nil && info.IsDir() {
			return newFileSystem("tmpfs", unix.MOUNT_ATTR_RDONLY, "mode=0")
		}
		return clone(os.DevNull, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
	case Overlay:
		return overlay(m)
	case Symlink:
	}
	return -1, nil
}

// overlay names its layers by descriptor, which spares quoting and the limit
// on an option's length. Without volatile, unmounting syncs the whole disk.
func overlay(m Mount) (int, error) {
	var names []string
	for _, dir := range []string{m.Upper, m.Work, m.Middle, m.Source} {
		if dir == "" {
			continue
		}
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return -1, err
		}
		defer unix.Close(fd)
		names = append(names, fmt.Sprint("/proc/self/fd/", fd))
	}
	fd, err := newFileSystem("overlay", unix.MOUNT_ATTR_NODEV, "userxattr", "volatile",
		"upperdir="+names[0], "workdir="+names[1], "lowerdir="+strings.Join(names[2:], ":"))
	if err != nil {
		return -1, fmt.Errorf("overlay: %w", err)
	}
	return fd, nil
}

func clone(path string, attr uint64) (int, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return -1, err
	}
	return fd, unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attr | unix.MOUNT_ATTR_NOSUID})
}

func newFileSystem(kind string, attr int, options ...string) (int, error) {
	fs, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(fs)
	for _, option := range options {
		if key, value, ok := strings.Cut(option, "="); ok {
			err = unix.FsconfigSetString(fs, key, value)
		} else {
			err = unix.FsconfigSetFlag(fs, key)
		}
		if err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(fs); err != nil {
		return -1, err
	}
	return unix.Fsmount(fs, unix.FSMOUNT_CLOEXEC, attr|unix.MOUNT_ATTR_NOSUID)
}

func pivot() error {
	// Any directory will do for the moment between mounting and pivoting.
	if err := unix.Mount("tmpfs", "/dev", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0755"); err != nil {
		return err
	}
	if err := unix.Chdir("/dev"); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return unix.Chdir("/")
}

func (g graft) attach() error {
	if _, err := os.Lstat(g.Target); err != nil {
		if err := g.makeTarget(); err != nil {
			return err
		}
	}
	if g.Kind == Symlink {
		return nil
	}
	defer unix.Close(g.fd)
	return unix.MoveMount(g.fd, "", unix.AT_FDCWD, g.Target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func (g graft) makeTarget() error {
	if err := os.MkdirAll(filepath.Dir(g.Target), 0o755); err != nil {
		return err
	}
	if g.Kind == Symlink {
		return os.Symlink(g.Source, g.Target)
	}
	var stat unix.Stat_t
	if err := unix.Fstat(g.fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return os.Mkdir(g.Target, 0o755)
	}
	return unix.Mknod(g.Target, unix.S_IFREG|0o644, 0)
}
