package broker

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A change is a chmod or chown in the form of the *at calls.
type change struct {
	dir    int
	path   uint64 // its address; zero means dir itself
	flags  uint64
	values []uint64 // a mode, or a user and a group
}

func (b *Broker) changeOwnership(r *request) error {
	a := r.args
	var c change
	switch r.call {
	case unix.SYS_FCHMOD:
		c = change{dir: int(int32(a[0])), values: a[1:2]}
	case unix.SYS_FCHMODAT:
		c = change{dir: int(int32(a[0])), path: a[1], values: a[2:3]}
	case unix.SYS_FCHOWN:
		c = change{dir: int(int32(a[0])), values: a[1:3]}
	case unix.SYS_FCHOWNAT:
		c = change{dir: int(int32(a[0])), path: a[1], values: a[2:4], flags: a[4]}
	default:
		if c = legacyChange(r); c.values == nil {
			return unix.ENOSYS
		}
	}
	var name []byte
	if c.path != 0 {
		text, err := r.memory(c.path, unix.PathMax)
		if err != nil {
			return err
		}
		if name, _, _ = bytes.Cut(text, []byte{0}); len(name) == 0 && c.flags&unix.AT_EMPTY_PATH == 0 {
			return unix.ENOENT
		}
	}
	flags := 0
	if c.flags&unix.AT_SYMLINK_NOFOLLOW != 0 && len(name) > 0 {
		flags = unix.O_NOFOLLOW
	}
	return b.within(r, b.Writable, c.dir, string(name), flags, c.apply)
}

func (c change) apply(path string) error {
	if len(c.values) == 1 {
		return unix.Chmod(path, uint32(c.values[0]))
	}
	// The broker may hold CAP_CHOWN, which the caller does not.
	user, group := int(int32(c.values[0])), int(int32(c.values[1]))
	if user != -1 && user != os.Geteuid() || group != -1 && group != os.Getegid() {
		return unix.EPERM
	}
	return unix.Chown(path, user, group)
}

// within resolves a name as the caller would and, if the file lies below one
// of roots, calls use with a path that can only mean that very file.
func (b *Broker) within(r *request, roots []string, dir int, name string, flags int, use func(string) error) error {
	process := fmt.Sprint("/proc/", r.tid)
	start := fmt.Sprint(process, "/fd/", dir)
	if dir == unix.AT_FDCWD {
		start = process + "/cwd"
	}
	switch rest, self := strings.CutPrefix(name, "/proc/self/"); {
	case self:
		name = process + "/" + rest
	case name == "":
		name = start
	case name[0] != '/':
		name = start + "/" + name
	}
	fd, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	handle := fmt.Sprint("/proc/self/fd/", fd)
	path, err := os.Readlink(handle)
	if err != nil {
		return err
	}
	inside := func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") }
	if !slices.ContainsFunc(roots, inside) && !strings.HasPrefix(path, "/memfd:") {
		return unix.EACCES
	}
	if err := b.waiting(r); err != nil {
		return err
	}
	return use(handle)
}
