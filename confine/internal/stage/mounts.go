package stage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Devices are the device nodes that every sandbox can use.
var Devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// TempDirs each get a tmpfs of their own in a private root.
var TempDirs = []string{"/tmp", "/var/tmp", "/dev/shm"}

// deviceLinks are the symbolic links that programs expect in /dev.
var deviceLinks = []Mount{
	{Kind: Symlink, Target: "/dev/ptmx", Source: "pts/ptmx"},
	{Kind: Symlink, Target: "/dev/fd", Source: "/proc/self/fd"},
	{Kind: Symlink, Target: "/dev/stdin", Source: "fd/0"},
	{Kind: Symlink, Target: "/dev/stdout", Source: "fd/1"},
	{Kind: Symlink, Target: "/dev/stderr", Source: "fd/2"},
}

// A pendingMount has been created, but is not yet attached at its target.
type pendingMount struct {
	mount Mount
	fd    int // the detached mount; unused for a Symlink or a Text
}

// buildRoot replaces the file system with one that holds only the given mounts
// and the standard ones.
//
// Every source is opened first, and attached only after the old root is gone.
// A link that a task planted on the way to a target therefore cannot lead outside.
func buildRoot(inherited []string, mounts []Mount) error {
	if err := makeMountsPrivate(); err != nil {
		return err
	}
	if err := attachInherited(inherited); err != nil {
		return err
	}
	pending, err := standardMounts()
	if err != nil {
		return err
	}
	for _, mount := range mounts {
		fd, err := openMount(mount)
		if err != nil {
			return mountError(mount.Target, err)
		}
		pending = append(pending, pendingMount{mount: mount, fd: fd})
	}
	// A script that begins with #!/proc/self/exe would run taskr's own file, on a writable
	// mount. Other confined processes could then change its mode through /proc.
	noExec := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOEXEC}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, noExec); err != nil {
		return fmt.Errorf("close the host's mounts: %w", err)
	}
	if err := pivotToEmptyRoot(); err != nil {
		return fmt.Errorf("change the root: %w", err)
	}
	for _, p := range pending {
		if err := p.attach(); err != nil {
			return mountError(p.mount.Target, err)
		}
	}
	readOnly := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", 0, readOnly); err != nil {
		return fmt.Errorf("make the root read-only: %w", err)
	}
	return nil
}

func mountError(target string, err error) error {
	return fmt.Errorf("mount %s: %w", target, err)
}

// standardMounts creates /proc, /dev and the temporary directories.
func standardMounts() ([]pendingMount, error) {
	var pending []pendingMount
	add := func(target string, fd int) {
		pending = append(pending, pendingMount{mount: Mount{Target: target}, fd: fd})
	}

	procAttr := unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_NOEXEC
	if os.Geteuid() == 0 {
		procAttr |= unix.MOUNT_ATTR_RDONLY // uid 0 may write /proc/sys without any capability
	}
	proc, err := newFileSystem("proc", procAttr)
	if err != nil {
		return nil, mountError("/proc", err)
	}
	add("/proc", proc)

	ptys, err := newFileSystem("devpts", unix.MOUNT_ATTR_NOEXEC, "ptmxmode=0666", "mode=0620")
	if err != nil {
		return nil, mountError("/dev/pts", err)
	}
	add("/dev/pts", ptys)

	for _, dir := range TempDirs {
		fd, err := newFileSystem("tmpfs", unix.MOUNT_ATTR_NODEV, "mode=1777")
		if err != nil {
			return nil, mountError(dir, err)
		}
		add(dir, fd)
	}
	for _, device := range Devices {
		fd, err := cloneTree(device, unix.MOUNT_ATTR_RDONLY)
		if err != nil {
			return nil, mountError(device, err)
		}
		add(device, fd)
	}
	for _, link := range deviceLinks {
		pending = append(pending, pendingMount{mount: link, fd: -1})
	}
	return pending, nil
}

// openMount returns the descriptor of a detached mount, or -1 for a Symlink or a Text.
func openMount(m Mount) (int, error) {
	switch m.Kind {
	case ReadOnly:
		return cloneTree(m.Source, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
	case Writable:
		return cloneTree(m.Source, unix.MOUNT_ATTR_NODEV)
	case Mask:
		return newMask(m.Target)
	case Overlay:
		return newOverlay(m)
	default:
		return -1, nil
	}
}

// newMask returns an empty directory to cover a directory. To cover a file it
// returns a /dev/null that cannot be opened.
func newMask(target string) (int, error) {
	if info, err := os.Stat(target); err == nil && info.IsDir() {
		return newFileSystem("tmpfs", unix.MOUNT_ATTR_RDONLY, "mode=0")
	}
	return cloneTree(os.DevNull, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
}

// newOverlay names its layers by descriptor, which avoids both quoting and the
// limit on an option's length.
func newOverlay(m Mount) (int, error) {
	var layers []string
	for _, dir := range slices.Concat([]string{m.Upper, m.Work}, m.Middle, []string{m.Source}) {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return -1, fmt.Errorf("open the layer %s: %w", dir, err)
		}
		defer unix.Close(fd)
		layers = append(layers, FDPath(fd))
	}
	fd, err := newFileSystem("overlay", unix.MOUNT_ATTR_NODEV,
		"userxattr",
		"volatile", // or unmounting would sync the whole disk
		"upperdir="+layers[0],
		"workdir="+layers[1],
		"lowerdir="+strings.Join(layers[2:], ":"),
	)
	if err != nil {
		// The host recognises this prefix, and suggests another file system.
		return -1, fmt.Errorf("overlay: %w", err)
	}
	return fd, nil
}

// cloneTree returns a detached bind mount of path and all mounts below it.
func cloneTree(path string, attr uint64) (int, error) {
	const flags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_RECURSIVE | unix.AT_SYMLINK_NOFOLLOW
	fd, err := unix.OpenTree(unix.AT_FDCWD, path, flags)
	if err != nil {
		return -1, os.NewSyscallError("open_tree", err)
	}
	restrictions := &unix.MountAttr{Attr_set: attr | unix.MOUNT_ATTR_NOSUID}
	if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, restrictions); err != nil {
		return -1, os.NewSyscallError("mount_setattr", err)
	}
	return fd, nil
}

// newFileSystem returns a detached mount of a new file system. An option is a
// flag or KEY=VALUE.
func newFileSystem(kind string, attr int, options ...string) (int, error) {
	fs, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, os.NewSyscallError("fsopen", err)
	}
	defer unix.Close(fs)
	for _, option := range options {
		key, value, hasValue := strings.Cut(option, "=")
		if hasValue {
			err = unix.FsconfigSetString(fs, key, value)
		} else {
			err = unix.FsconfigSetFlag(fs, key)
		}
		if err != nil {
			return -1, fmt.Errorf("set the option %s: %w", key, err)
		}
	}
	if err := unix.FsconfigCreate(fs); err != nil {
		return -1, os.NewSyscallError("fsconfig", err)
	}
	fd, err := unix.Fsmount(fs, unix.FSMOUNT_CLOEXEC, attr|unix.MOUNT_ATTR_NOSUID)
	return fd, os.NewSyscallError("fsmount", err)
}

// pivotToEmptyRoot makes an empty tmpfs the root, and detaches the old root.
func pivotToEmptyRoot() error {
	// The new root must be mounted somewhere first. Any directory will do.
	const mountPoint = "/dev"
	if err := unix.Mount("tmpfs", mountPoint, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0755"); err != nil {
		return os.NewSyscallError("mount", err)
	}
	if err := os.Chdir(mountPoint); err != nil {
		return err
	}
	// This stacks the old root on top of the new one, where it can be unmounted.
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return os.NewSyscallError("umount", err)
	}
	return os.Chdir("/")
}

func (p pendingMount) attach() error {
	if p.mount.Kind == Text {
		return attachText(p.mount)
	}
	if _, err := os.Lstat(p.mount.Target); err != nil {
		if err := p.createTarget(); err != nil {
			return err
		}
	}
	if p.mount.Kind == Symlink {
		return nil
	}
	return moveMount(p.fd, p.mount.Target)
}

// attachText covers a file, if it is there. The text lies in the new root, in a file that then loses its name.
func attachText(m Mount) error {
	const draft = "/.taskr-text"
	if _, err := os.Lstat(m.Target); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err := os.WriteFile(draft, []byte(m.Source), 0o444); err != nil {
		return err
	}
	fd, err := cloneTree(draft, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
	if err != nil {
		return err
	}
	if err := moveMount(fd, m.Target); err != nil {
		return err
	}
	return os.Remove(draft)
}

// createTarget creates the link, or else a directory or file to mount on.
func (p pendingMount) createTarget() error {
	target := p.mount.Target
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	if p.mount.Kind == Symlink {
		return os.Symlink(p.mount.Source, target)
	}
	var stat unix.Stat_t
	if err := unix.Fstat(p.fd, &stat); err != nil {
		return os.NewSyscallError("fstat", err)
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return os.Mkdir(target, 0o755)
	}
	return os.NewSyscallError("mknod", unix.Mknod(target, unix.S_IFREG|0o644, 0))
}
