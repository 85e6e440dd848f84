// Package stage is the sandbox's side of a run.
//
// The host executes its own binary again under a name that this package's init
// recognises. That process, the runner, builds the sandbox, starts the services
// and the command from one restricted thread, and reports over a socket. With
// namespaces it is pid 1, so its exit ends everything. Without them a reaper
// process stands between host and runner and does the same.
package stage

import (
	"encoding/gob"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// The names under which the binary becomes a stage.
const (
	RunnerName = "taskr-sandbox"
	ReaperName = "taskr-reaper"
)

// The descriptors that a stage inherits beside the standard three.
const (
	controlFD = 3 + iota
	specFD
	dialFD
)

// Spec is all that the runner needs to know.
type Spec struct {
	Namespaces bool
	ABI        int
	Mounts     []Mount // sorted, parents first
	Rules      []Rule
	Listen     []int // ports of the private loopback that the host serves
	Temp       string

	Args, Env []string
	Dir       string
	Terminal  *unix.Winsize
	Services  []Service
}

// MountKind says what appears at a mount's target.
type MountKind int

// The kinds of mount.
const (
	ReadOnly MountKind = iota
	Writable
	Symlink // Source is the link's text
	Mask    // an unreadable stand-in
	Overlay // Source is the lowest layer
)

// Mount is one part of the private file system.
type Mount struct {
	Kind           MountKind
	Source, Target string
	// Middle, if set, is a second read-only layer of an overlay.
	Middle, Upper, Work string
}

// Access is what a Landlock rule allows below a path.
type Access int

// The levels of access.
const (
	List Access = iota
	Read
	Write
	Own    // Write, and connecting to the sockets there
	Device // read, write and ioctl
)

// Rule allows access to a path, if it exists.
type Rule struct {
	Path   string
	Access Access
}

// Service is a program that must be ready before the command starts.
type Service struct {
	Name             string
	Args, Ready, Env []string
	Data             string
	Timeout          time.Duration
}

// File returns the spec as an anonymous file, which unlike arguments and
// variables no other process can read.
func (s *Spec) File() (*os.File, error) {
	fd, err := unix.MemfdCreate("taskr-spec", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "spec")
	if err := gob.NewEncoder(file).Encode(s); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func readSpec() (*Spec, error) {
	file := os.NewFile(specFD, "spec")
	defer file.Close()
	var s Spec
	return &s, gob.NewDecoder(io.NewSectionReader(file, 0, 1<<30)).Decode(&s)
}
