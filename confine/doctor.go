package confine

import (
	"context"
	"errors"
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

const probeName = "taskr-probe"

// decoys are the paths, port and process that the probes aim at.
type decoys struct {
	dir       string
	port, pid int
}

type attempt struct {
	layer, check string
	try          func(decoys) error
}

func attempts() []attempt {
	dial := func(network, address string) error {
		conn, err := net.Dial(network, address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	return []attempt{
		{"files", "read a file outside", func(d decoys) error { _, err := os.ReadFile(d.dir + "/file"); return err }},
		{"files", "write a file outside", func(d decoys) error { return os.Truncate(d.dir+"/file", 0) }},
		{"files", "change a mode outside", func(d decoys) error { return os.Chmod(d.dir+"/file", 0o600) }},
		{"network", "connect to a host port", func(d decoys) error { return dial("tcp", localAddress(d.port)) }},
		{"network", "connect to a host unix socket", func(d decoys) error { return dial("unix", d.dir+"/socket") }},
		{"network", "connect to an abstract socket", func(d decoys) error { return dial("unix", "@"+d.dir) }},
		{"processes", "signal an outside process", func(d decoys) error { return unix.Kill(d.pid, 0) }},
		{"seccomp", "call unshare", func(decoys) error { return unix.Unshare(0) }},
	}
}

func init() {
	if len(os.Args) != 5 || os.Args[1] != probeName {
		return
	}
	d := decoys{dir: os.Args[2]}
	d.port, _ = strconv.Atoi(os.Args[3])
	d.pid, _ = strconv.Atoi(os.Args[4])
	for _, a := range attempts() {
		fmt.Fprintln(os.Stdout, a.try(d) != nil)
	}
	unix.Exit(0)
}

// Doctor confines this program and lets it try what the sandbox forbids, on
// decoys that Doctor makes. The diagnosis is filled in as far as it got.
func Doctor(ctx context.Context, isolation Isolation) (Diagnosis, error) {
	d := Diagnosis{Isolation: isolation, Kernel: sysctl("kernel/osrelease"), ABI: detectABI(), Probes: []Probe{}, Gaps: append([]string{}, isolation.Gaps()...)}
	p, err := NewPolicy(Request{Isolation: isolation})
	if err != nil {
		return d, err
	}
	if d.Isolation = p.isolation; p.checkBroker() != nil {
		d.Gaps = append(d.Gaps, "pidfd_getfd is denied here, so commands get no listeners and no network; --cap-add SYS_PTRACE lifts that")
	}
	dir, err := os.MkdirTemp("/tmp", "taskr-doctor-")
	if err != nil {
		return d, err
	}
	defer stage.RemoveAll(dir) //nolint:errcheck // only decoys are left
	target := decoys{dir: settled(dir), pid: os.Getpid()}
	output, err := target.probe(ctx, p)
	if err != nil {
		return d, err
	}
	answers := strings.Fields(output)
	for i, a := range attempts() {
		held := i < len(answers) && answers[i] == "true"
		if d.Probes = append(d.Probes, Probe{a.layer, a.check, held}); !held {
			err = &SetupError{"a confined probe could " + a.check, "do not use taskr on this kernel, and report it"}
		}
	}
	return d, err
}

func (d decoys) probe(ctx context.Context, p *Policy) (string, error) {
	for _, address := range [][2]string{{"unix", d.dir + "/socket"}, {"unix", "@" + d.dir}, {"tcp", localAddress(0)}} {
		listener, err := net.Listen(address[0], address[1])
		if err != nil {
			return "", err
		}
		defer listener.Close()
		if tcp, ok := listener.Addr().(*net.TCPAddr); ok {
			d.port = tcp.Port
		}
	}
	program, err := os.Executable()
	work := filepath.Join(d.dir, "work")
	if err := errors.Join(err, os.WriteFile(d.dir+"/file", []byte("decoy"), 0o600), os.Mkdir(work, 0o700)); err != nil {
		return "", err
	}
	box, err := p.Sandbox(Layout{Dir: work, Home: work, State: d.dir, Read: []string{program}})
	if err != nil {
		return "", err
	}
	var output strings.Builder
	_, err = box.Run(ctx, Command{Args: []string{program, probeName, d.dir, strconv.Itoa(d.port), strconv.Itoa(d.pid)}, Stdout: &output})
	return output.String(), err
}
