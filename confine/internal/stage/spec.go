// Package stage is the sandbox's side of a run.
//
// The host executes its own binary again under a name that this package's init
// recognises. That process, the runner, builds the sandbox, starts the services
// and the command from one restricted thread, and reports over a socket.
//
// With namespaces the runner is pid 1, so the kernel kills every process in the
// sandbox when it exits. Without them a second process, the reaper, stands
// between host and runner and does that killing.
package stage

import (
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// The values of argv[0] under which the binary becomes one of this package's processes.
const (
	RunnerName  = "taskr-sandbox"
	ReaperName  = "taskr-reaper"
	MounterName = "taskr-mounter"
	SweeperName = "taskr-sweeper"
	KeeperName  = "taskr-keeper"
)

// The descriptors that the runner inherits beside the standard three.
const (
	controlFD    = 3 + iota // the Channel for reports and signals
	specFD                  // the encoded Spec
	hostStatFD              // the host's /proc/PID/stat, which tells when it is suspended
	dialFD                  // the Channel for connections to the sandbox's own listeners
	firstMountFD            // the first of the mounts for Spec.Inherited
)

// Spec describes a sandbox and the command to run in it.
type Spec struct {
	// Namespaces says whether the runner was started in namespaces of its own.
	Namespaces bool
	// ABI is the Landlock ABI to use.
	ABI int
	// Limited says that the runner starts nothing until the host has put it into a cgroup.
	Limited bool
	// Inherited are the directories that inherited mounts cover, before the sources of Mounts are opened.
	Inherited []string
	// Mounts make up the private root. Parents come before their children.
	Mounts []Mount
	Rules  []Rule
	// Listen holds the ports of the private loopback that the host serves.
	Listen []int
	// Temp is the run's temporary directory.
	Temp string

	Args []string
	Env  []string
	Dir  string
	// Terminal is the size of the command's pty, or nil if it runs on pipes.
	Terminal *unix.Winsize
	Services []Service
}

// MountKind says what appears at a mount's target.
type MountKind int

// The kinds of mount.
const (
	ReadOnly MountKind = iota
	Writable
	Symlink // Source is the link's text
	Mask    // something empty and unreadable that hides the target
	Overlay // Source is the lowest layer
	Text    // a read-only file that covers the target; Source is its content
)

// Mount is one part of the private file system.
type Mount struct {
	Kind   MountKind
	Source string
	Target string

	// Middle holds the read-only layers of an overlay above Source, the highest first.
	Middle []string
	// Upper and Work are an overlay's upperdir and workdir.
	Upper string
	Work  string
}

// Access is what a Landlock rule allows below a path.
type Access int

// The levels of access.
const (
	List   Access = iota // list directories
	Read                 // list, read and execute
	Write                // Read, and any change
	Own                  // Write, and connecting to the unix sockets there
	Device               // read, write and ioctl
)

// Rule allows access to a path, if it exists.
type Rule struct {
	Path   string
	Access Access
}

// Service is a program that must be ready before the command starts.
type Service struct {
	Name string
	Args []string
	Env  []string
	// DataDir is created for the service. Its log is written beside it.
	DataDir string
	// Ready is a command that is repeated until it succeeds or Timeout passes.
	Ready   []string
	Timeout time.Duration
}

// File returns the spec as an anonymous file. The spec may hold secrets, which
// other processes could read if they were passed as arguments or variables.
func (s *Spec) File() (*os.File, error) {
	fd, err := unix.MemfdCreate("taskr-spec", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("create the sandbox's spec: %w", err)
	}
	file := os.NewFile(uintptr(fd), "spec")
	if err := gob.NewEncoder(file).Encode(s); err != nil {
		file.Close()
		return nil, fmt.Errorf("write the sandbox's spec: %w", err)
	}
	return file, nil
}

func readSpec() (*Spec, error) {
	const maxSize = 1 << 30
	file := os.NewFile(specFD, "spec")
	defer file.Close()
	// The host left the file's offset at its end, so read by position.
	content := io.NewSectionReader(file, 0, maxSize)
	var spec Spec
	if err := gob.NewDecoder(content).Decode(&spec); err != nil {
		return nil, fmt.Errorf("read the sandbox's spec: %w", err)
	}
	return &spec, nil
}
