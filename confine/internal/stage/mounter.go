package stage

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// An overlay's upper directory may be mounted only once. Where the host and
// several sandboxes need one at the same time, the mounter therefore holds it in
// namespaces of its own, and gives each of them a detached copy of that mount.

// mounterMain mounts the spec's overlays, and answers requests until the host hangs up. It starts no program.
func mounterMain() error {
	spec, err := readSpec()
	if err != nil {
		return err
	}
	if err := makeMountsPrivate(); err != nil {
		return err
	}
	for _, overlay := range spec.Mounts {
		fd, err := newOverlay(overlay)
		if err != nil {
			return mountError(overlay.Target, err)
		}
		if err := moveMount(fd, overlay.Target); err != nil {
			return mountError(overlay.Target, err)
		}
	}
	for {
		request, err := control.Receive()
		if err != nil {
			return nil
		}
		fd, err := cloneTree(request.Text, unix.MOUNT_ATTR_NODEV)
		if err != nil {
			return mountError(request.Text, err)
		}
		if err := control.Send(Message{Kind: Cloned, FD: fd}); err != nil {
			return err
		}
	}
}

// attachInherited covers directories with the mounts that the runner has inherited.
func attachInherited(dirs []string) error {
	for i, dir := range dirs {
		if err := moveMount(firstMountFD+i, dir); err != nil {
			return mountError(dir, err)
		}
	}
	return nil
}

func makeMountsPrivate() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	return nil
}

// moveMount attaches a detached mount, and closes its descriptor.
func moveMount(fd int, target string) error {
	defer unix.Close(fd)
	return os.NewSyscallError("move_mount", unix.MoveMount(fd, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH))
}
