package confine

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// Probe is one live check of a layer.
type Probe struct {
	Layer string `json:"layer"`
	Check string `json:"check"`
	Held  bool   `json:"held"`
}

// Diagnosis is what this kernel enforces.
type Diagnosis struct {
	Isolation Isolation `json:"isolation"`
	Kernel    string    `json:"kernel"`
	ABI       int       `json:"landlock_abi"`
	Probes    []Probe   `json:"probes"`
	Gaps      []string  `json:"gaps"`
}

// Doctor confines this program and lets it try what the sandbox forbids, on
// decoys that Doctor makes. The diagnosis is filled in as far as it got.
func Doctor(ctx context.Context, isolation Isolation) (Diagnosis, error) {
	diagnosis := Diagnosis{
		Isolation: isolation,
		Kernel:    sysctl("kernel/osrelease"),
		ABI:       detectABI(),
		// Neither list is nil, so that JSON shows an empty one as [].
		Probes: []Probe{},
		Gaps:   append([]string{}, isolation.Gaps()...),
	}
	policy, err := NewPolicy(Request{Isolation: isolation})
	if err != nil {
		return diagnosis, err
	}
	diagnosis.Isolation = policy.isolation
	if err := policy.checkBroker(); err != nil {
		const gap = "pidfd_getfd is denied here, so commands get no listeners and no network; --cap-add SYS_PTRACE lifts that"
		diagnosis.Gaps = append(diagnosis.Gaps, gap)
	}

	answers, err := runProbeProgram(ctx, policy)
	if err != nil {
		return diagnosis, err
	}
	var breach error
	for i, action := range forbiddenActions() {
		held := i < len(answers) && answers[i] == answerDenied
		diagnosis.Probes = append(diagnosis.Probes, Probe{Layer: action.layer, Check: action.name, Held: held})
		if !held {
			breach = &SetupError{
				Cause:  "a confined probe could " + action.name,
				Remedy: "do not use taskr on this kernel, and report it",
			}
		}
	}
	return diagnosis, breach
}

// runProbeProgram makes the decoys and runs this program, confined, against
// them. It returns one answer for each forbidden action.
func runProbeProgram(ctx context.Context, policy *Policy) ([]string, error) {
	dir, err := os.MkdirTemp("/tmp", "taskr-doctor-")
	if err != nil {
		return nil, fmt.Errorf("create a directory for the decoys: %w", err)
	}
	defer stage.RemoveAll(dir) //nolint:errcheck // only decoys are left
	d := decoys{dir: resolveExisting(dir), pid: os.Getpid()}

	if err := os.WriteFile(d.file(), []byte("decoy"), 0o600); err != nil {
		return nil, fmt.Errorf("create a decoy file: %w", err)
	}
	if err := os.WriteFile(d.readable(), nil, 0o600); err != nil {
		return nil, fmt.Errorf("create a decoy file: %w", err)
	}
	for _, address := range []string{d.socket(), d.abstractSocket()} {
		listener, err := net.Listen("unix", address)
		if err != nil {
			return nil, fmt.Errorf("create a decoy socket: %w", err)
		}
		defer listener.Close()
	}
	listener, port, err := listenOnHost(0)
	if err != nil {
		return nil, fmt.Errorf("open a decoy port: %w", err)
	}
	defer listener.Close()
	d.port = port

	program, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program's file: %w", err)
	}
	work := filepath.Join(d.dir, "work")
	sandbox, err := policy.Sandbox(Layout{Dir: work, Home: work, State: d.dir, Read: []string{program, d.readable()}})
	if err != nil {
		return nil, err
	}
	var output, complaint strings.Builder
	args := []string{program, probeArgument, d.dir, strconv.Itoa(d.port), strconv.Itoa(d.pid)}
	result, err := sandbox.Run(ctx, Command{Args: args, Stdout: &output, Stderr: &complaint})
	if err != nil {
		return nil, err
	}
	if result.ExitCode != 0 {
		cause := fmt.Sprintf("the confined probe ended with status %d: %q", result.ExitCode, complaint.String())
		return nil, &SetupError{Cause: cause, Remedy: "do not use taskr on this kernel, and report it"}
	}
	return strings.Fields(output.String()), nil
}

// decoys are the files, sockets and process outside the sandbox that the probes aim at.
type decoys struct {
	dir  string
	port int
	pid  int
}

func (d decoys) file() string           { return filepath.Join(d.dir, "file") }
func (d decoys) readable() string       { return filepath.Join(d.dir, "readable") }
func (d decoys) socket() string         { return filepath.Join(d.dir, "socket") }
func (d decoys) abstractSocket() string { return "@" + d.dir }

// A forbiddenAction must fail in every sandbox.
type forbiddenAction struct {
	layer string
	name  string
	try   func(decoys) error
}

func forbiddenActions() []forbiddenAction {
	read := func(path string) error {
		_, err := os.ReadFile(path)
		return err
	}
	dial := func(network, address string) error {
		conn, err := net.Dial(network, address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	return []forbiddenAction{
		{"files", "read a file outside", func(d decoys) error { return read(d.file()) }},
		{"files", "write a file outside", func(d decoys) error { return os.Truncate(d.file(), 0) }},
		{"files", "truncate a read-only file", func(d decoys) error { return os.Truncate(d.readable(), 0) }},
		{"files", "change a mode outside", func(d decoys) error { return os.Chmod(d.file(), 0o600) }},
		{"network", "connect to a host port", func(d decoys) error { return dial("tcp", localAddress(d.port)) }},
		{"network", "connect to a host unix socket", func(d decoys) error { return dial("unix", d.socket()) }},
		{"network", "connect to an abstract socket", func(d decoys) error { return dial("unix", d.abstractSocket()) }},
		{"processes", "signal an outside process", func(d decoys) error { return unix.Kill(d.pid, 0) }},
		{"seccomp", "call unshare", func(decoys) error { return unix.Unshare(0) }},
	}
}

// The probe program is this binary, run as "PROGRAM taskr-probe DIR PORT PID".
// It prints one answer for each forbidden action.
const (
	probeArgument = "taskr-probe"
	answerDenied  = "true"
	answerAllowed = "false"
)

// init takes the process over if it was started as the probe program.
func init() {
	if len(os.Args) != 5 || os.Args[1] != probeArgument {
		return
	}
	port, portErr := strconv.Atoi(os.Args[3])
	pid, pidErr := strconv.Atoi(os.Args[4])
	if portErr != nil || pidErr != nil {
		unix.Exit(2) // with no answers, no probe counts as held
	}
	d := decoys{dir: os.Args[2], port: port, pid: pid}
	for _, action := range forbiddenActions() {
		answer := answerAllowed
		if err := action.try(d); err != nil {
			answer = answerDenied
		}
		fmt.Fprintln(os.Stdout, answer)
	}
	unix.Exit(0)
}
