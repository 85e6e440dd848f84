package broker

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// A change is any call of the chmod and chown families, in the form of the *at calls.
type change struct {
	dirFD       int
	nameAddress uint64 // in the caller's memory; zero means dirFD itself
	flags       uint64
	apply       func(path string) error
}

// changeModeOrOwner performs a chmod or chown if its file is one that the
// sandbox may write. Landlock does not restrict these calls.
func (b *Broker) changeModeOrOwner(r *request) error {
	c, known := decodeChange(r)
	if !known {
		return unix.ENOSYS
	}
	file := callerPath{dirFD: c.dirFD}
	if c.nameAddress != 0 {
		memory, err := r.readMemory(c.nameAddress, unix.PathMax)
		if err != nil {
			return err
		}
		file.name = cString(memory)
		if file.name == "" && c.flags&unix.AT_EMPTY_PATH == 0 {
			return unix.ENOENT
		}
	}
	file.noFollow = c.flags&unix.AT_SYMLINK_NOFOLLOW != 0 && file.name != ""
	return b.withFileBelow(r, b.config.Writable, file, c.apply)
}

func decodeChange(r *request) (c change, known bool) {
	switch r.call {
	case unix.SYS_FCHMOD:
		return change{dirFD: r.intArg(0), apply: chmod(r.args[1])}, true
	case unix.SYS_FCHMODAT:
		return change{dirFD: r.intArg(0), nameAddress: r.args[1], apply: chmod(r.args[2])}, true
	case unix.SYS_FCHOWN:
		return change{dirFD: r.intArg(0), apply: chown(r.intArg(1), r.intArg(2))}, true
	case unix.SYS_FCHOWNAT:
		return change{dirFD: r.intArg(0), nameAddress: r.args[1], flags: r.args[4], apply: chown(r.intArg(2), r.intArg(3))}, true
	default:
		return decodeLegacyChange(r)
	}
}

func chmod(mode uint64) func(path string) error {
	return func(path string) error { return unix.Chmod(path, uint32(mode)) }
}

// chown allows only the broker's own user and group, because the broker may
// hold CAP_CHOWN, which the caller does not.
func chown(user, group int) func(path string) error {
	const unchanged = -1
	return func(path string) error {
		if user != unchanged && user != os.Geteuid() {
			return unix.EPERM
		}
		if group != unchanged && group != os.Getegid() {
			return unix.EPERM
		}
		return unix.Chown(path, user, group)
	}
}

// cString returns the text before the first NUL.
func cString(memory []byte) string {
	text, _, _ := bytes.Cut(memory, []byte{0})
	return string(text)
}

// A callerPath names a file as a confined process gave it.
type callerPath struct {
	dirFD    int    // a descriptor of the caller's, or AT_FDCWD
	name     string // empty for dirFD itself
	noFollow bool   // a link at the end means the link itself
}

// viaProc returns a path that leads the broker to the file that thread tid means.
// The path must not be cleaned: a ".." after a link in /proc leaves its target.
func (p callerPath) viaProc(tid uint32) string {
	process := fmt.Sprintf("/proc/%d", tid)
	if rest, isSelf := strings.CutPrefix(p.name, "/proc/self/"); isSelf {
		return fmt.Sprintf("%s/%s", process, rest)
	}
	if strings.HasPrefix(p.name, "/") {
		return p.name
	}
	dir := fmt.Sprintf("%s/fd/%d", process, p.dirFD)
	if p.dirFD == unix.AT_FDCWD {
		dir = fmt.Sprintf("%s/cwd", process)
	}
	if p.name == "" {
		return dir
	}
	return fmt.Sprintf("%s/%s", dir, p.name)
}

// withFileBelow calls use if a file lies below one of roots. The file is opened
// first and use gets the path of that descriptor, so the sandbox cannot swap in
// another file after the check.
func (b *Broker) withFileBelow(r *request, roots []string, file callerPath, use func(path string) error) error {
	flags := unix.O_PATH | unix.O_CLOEXEC
	if file.noFollow {
		flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Open(file.viaProc(r.tid), flags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	fdPath := stage.FDPath(fd)
	realPath, err := os.Readlink(fdPath)
	if err != nil {
		return err
	}
	isAnonymous := strings.HasPrefix(realPath, "/memfd:")
	if !isAnonymous && !belowAny(realPath, roots) {
		return unix.EACCES
	}
	if err := b.checkStillWaiting(r); err != nil {
		return err
	}
	return use(fdPath)
}

func belowAny(path string, roots []string) bool {
	for _, root := range roots {
		if path == root || strings.HasPrefix(path, root+"/") {
			return true
		}
	}
	return false
}
