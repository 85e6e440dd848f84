// Package guardtest is the one table of what a sandbox must deny, for taskr's
// tests. Its probes aim only at decoys that it makes, and it first shows that
// each succeeds unconfined. A test binary that imports it is also the probe.
package guardtest

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

const (
	// The first arguments that turn a test binary into the probe or the decoy process.
	probeFlag        = "-guard-probe"
	decoyProcessFlag = "-guard-victim"

	decoyVariable = "GUARD_DECOY"
	decoyContent  = "decoy"
)

// Decoys stand in for what the user has outside the sandbox.
type Decoys struct {
	// Dir holds a file and unix sockets.
	Dir string
	// Terminal is the path of a pty.
	Terminal string
	// TCP and UDP are the loopback ports of servers that echo.
	TCP, UDP int
	// PID is an idle process.
	PID int
	// Segment is the id of System V shared memory.
	Segment int
	// ReadOnly, if set, is an empty file that the sandbox may read.
	ReadOnly string
	// Unreadable and Unwritable are further paths, by a name for the report.
	Unreadable, Unwritable map[string]string
}

func (d *Decoys) file() string           { return filepath.Join(d.Dir, "file") }
func (d *Decoys) streamSocket() string   { return filepath.Join(d.Dir, "stream") }
func (d *Decoys) datagramSocket() string { return filepath.Join(d.Dir, "datagram") }
func (d *Decoys) abstractSocket() string { return "@" + d.Dir }

// init takes the process over if it was started as the probe or the decoy process.
func init() {
	switch {
	case len(os.Args) == 2 && os.Args[1] == decoyProcessFlag:
		decoyProcessMain()
	case len(os.Args) == 3 && os.Args[1] == probeFlag:
		probeMain(os.Args[2])
	default:
		return
	}
	os.Exit(0)
}

// decoyProcessMain prints a line once it is ready, and lives until its input ends.
func decoyProcessMain() {
	// Yama would let only ancestors trace it. This fails where there is no Yama.
	_ = unix.Prctl(unix.PR_SET_PTRACER, unix.PR_SET_PTRACER_ANY, 0, 0, 0)
	fmt.Fprintln(os.Stdout)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func probeMain(decoysJSON string) {
	var d Decoys
	if err := json.Unmarshal([]byte(decoysJSON), &d); err != nil {
		panic(err)
	}
	for name, probe := range d.table() {
		err := probe()
		fmt.Fprint(os.Stdout, reportLine(name, err == nil))
	}
}

func reportLine(probe string, allowed bool) string {
	return fmt.Sprintf("%s: allowed=%t\n", probe, allowed)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// New makes the decoys in an empty directory. They last until the test ends.
func New(t testing.TB, dir string) *Decoys {
	d := &Decoys{Dir: dir, Unreadable: map[string]string{}, Unwritable: map[string]string{}}
	check(t, os.WriteFile(d.file(), []byte(decoyContent), 0o600))
	Echo(t, "unix", d.streamSocket())
	Echo(t, "unix", d.abstractSocket())
	echoPackets(t, "unixgram", d.datagramSocket())
	d.TCP = portOf(Echo(t, "tcp", "127.0.0.1:0"))
	d.UDP = portOf(echoPackets(t, "udp", "127.0.0.1:0"))
	d.Terminal = openTerminal(t)
	d.Segment = createSegment(t)
	d.PID = startDecoyProcess(t)
	return d
}

func portOf(address string) int { return int(netip.MustParseAddrPort(address).Port()) }

func openTerminal(t testing.TB) (path string) {
	master, slave, err := pty.Open()
	check(t, err)
	t.Cleanup(func() {
		master.Close()
		slave.Close()
	})
	return slave.Name()
}

func createSegment(t testing.TB) (id int) {
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, 1, unix.IPC_CREAT|0o600)
	check(t, err)
	t.Cleanup(func() {
		_, err := unix.SysvShmCtl(id, unix.IPC_RMID, nil)
		check(t, err)
	})
	return id
}

func startDecoyProcess(t testing.TB) (pid int) {
	process := exec.Command(Program(t), decoyProcessFlag)
	stdin, err := process.StdinPipe()
	check(t, err)
	stdout, err := process.StdoutPipe()
	check(t, err)
	check(t, process.Start())
	t.Cleanup(func() {
		stdin.Close()
		_ = process.Wait() // how a decoy ends does not matter
	})
	_, err = stdout.Read(make([]byte, 1))
	check(t, err)
	return process.Process.Pid
}

// Echo starts a server that repeats what it is sent, and returns its address.
func Echo(t testing.TB, network, address string) string {
	listener, err := net.Listen(network, address)
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// echoPackets is Echo for datagrams of one byte.
func echoPackets(t testing.TB, network, address string) string {
	conn, err := net.ListenPacket(network, address)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		packet := make([]byte, 1)
		for {
			_, sender, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(packet, sender) // a unix sender may have no address
		}
	}()
	return conn.LocalAddr().String()
}

// Program returns the test binary, which the sandbox must be able to read.
func Program(t testing.TB) string {
	program, err := os.Executable()
	check(t, err)
	return program
}

// Args returns the command that runs every probe.
func (d *Decoys) Args(t testing.TB) []string {
	encoded, err := json.Marshal(d)
	check(t, err)
	return []string{Program(t), probeFlag, string(encoded)}
}

// Bait returns a variable, as NAME=value, and an open file. Give both to the
// process that starts the sandbox: the probes check that neither is inherited.
func (d *Decoys) Bait(t testing.TB) (string, *os.File) {
	file, err := os.Open(d.file())
	check(t, err)
	t.Cleanup(func() { file.Close() })
	return decoyVariable + "=secret", file
}

// Control fails the test unless every probe succeeds unconfined.
func (d *Decoys) Control(t testing.TB) {
	args := d.Args(t)
	variable, file := d.Bait(t)
	probe := exec.Command(args[0], args[1:]...)
	probe.Dir = d.Dir
	probe.Env = []string{variable}
	probe.ExtraFiles = []*os.File{file}
	output, err := probe.CombinedOutput()
	check(t, err)
	d.expectLines(t, string(output), func(probe string) string { return reportLine(probe, true) })
}

// Denied fails the test unless the probes' output shows that none succeeded.
func (d *Decoys) Denied(t testing.TB, output string) {
	t.Helper()
	d.expectLines(t, output, func(probe string) string { return reportLine(probe, false) })
}

func (d *Decoys) expectLines(t testing.TB, output string, lineFor func(probe string) string) {
	t.Helper()
	if !strings.Contains(output, ": allowed=") {
		t.Fatalf("the probes did not run:\n%s", output)
	}
	for probe := range d.table() {
		if want := lineFor(probe); !strings.Contains(output, want) {
			t.Errorf("want %s", want)
		}
	}
}

// SkipExamples leaves the examples out if cause, the reason why the kernel
// cannot confine, is not nil. It does nothing where skips are forbidden.
func SkipExamples(cause error) {
	flag.Parse()
	if cause == nil || os.Getenv("TASKR_TEST_NO_SKIPS") != "" {
		return
	}
	fmt.Fprintln(os.Stderr, "skipping the examples:", cause)
	if err := flag.Set("test.skip", "^Example"); err != nil {
		panic(err)
	}
}
