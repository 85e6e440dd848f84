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
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

const (
	probeFlag  = "-guard-probe"
	victimFlag = "-guard-victim"
	variable   = "GUARD_DECOY"
)

// Decoys stand in for what the user has outside the sandbox.
type Decoys struct {
	Dir, Terminal          string
	TCP, UDP, PID, Segment int
	// Unreadable and Unwritable are further paths, by a name for the report.
	Unreadable, Unwritable map[string]string
}

func init() {
	switch {
	case len(os.Args) == 2 && os.Args[1] == victimFlag:
		_ = unix.Prctl(unix.PR_SET_PTRACER, unix.PR_SET_PTRACER_ANY, 0, 0, 0)
		fmt.Fprintln(os.Stdout)
		_, _ = io.Copy(io.Discard, os.Stdin)
	case len(os.Args) == 3 && os.Args[1] == probeFlag:
		var d Decoys
		if err := json.Unmarshal([]byte(os.Args[2]), &d); err != nil {
			panic(err)
		}
		for name, probe := range d.table() {
			fmt.Fprintf(os.Stdout, "%s: allowed=%t\n", name, probe() == nil)
		}
	default:
		return
	}
	os.Exit(0)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// New makes the decoys in an empty directory.
func New(t testing.TB, dir string) *Decoys {
	d := &Decoys{Dir: dir, Unreadable: map[string]string{}, Unwritable: map[string]string{}}
	check(t, os.WriteFile(dir+"/file", []byte("decoy"), 0o600))
	d.TCP = int(netip.MustParseAddrPort(Echo(t, "tcp", "127.0.0.1:0")).Port())
	Echo(t, "unix", dir+"/stream")
	Echo(t, "unix", "@"+dir)
	d.UDP = int(netip.MustParseAddrPort(echoPackets(t, "udp", "127.0.0.1:0")).Port())
	echoPackets(t, "unixgram", dir+"/datagram")

	master, slave, err := pty.Open()
	check(t, err)
	d.Terminal = slave.Name()
	d.Segment, err = unix.SysvShmGet(unix.IPC_PRIVATE, 1, unix.IPC_CREAT|0o600)
	check(t, err)

	victim := exec.Command(Program(t), victimFlag)
	lifeline, _ := victim.StdinPipe()
	ready, _ := victim.StdoutPipe()
	check(t, victim.Start())
	_, _ = ready.Read(make([]byte, 1))
	d.PID = victim.Process.Pid
	t.Cleanup(func() {
		master.Close()
		slave.Close()
		lifeline.Close()
		_ = victim.Wait()
		_, _ = unix.SysvShmCtl(d.Segment, unix.IPC_RMID, nil)
	})
	return d
}

// Echo starts a server that repeats what it is sent, and returns its address.
func Echo(t testing.TB, network, address string) string {
	listener, err := net.Listen(network, address)
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _, _ = io.Copy(conn, conn); conn.Close() }()
		}
	}()
	return listener.Addr().String()
}

func echoPackets(t testing.TB, network, address string) string {
	conn, err := net.ListenPacket(network, address)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		packet := make([]byte, 1)
		for _, from, err := conn.ReadFrom(packet); err == nil; _, from, err = conn.ReadFrom(packet) {
			_, _ = conn.WriteTo(packet, from)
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

// Bait returns a variable and an open file for the process that starts the sandbox.
func (d *Decoys) Bait(t testing.TB) (string, *os.File) {
	file, err := os.Open(d.Dir + "/file")
	check(t, err)
	t.Cleanup(func() { file.Close() })
	return variable + "=secret", file
}

// Control fails the test unless every probe succeeds unconfined.
func (d *Decoys) Control(t testing.TB) {
	args := d.Args(t)
	bait, file := d.Bait(t)
	probe := exec.Command(args[0], args[1:]...)
	probe.Dir, probe.Env, probe.ExtraFiles = d.Dir, []string{bait}, []*os.File{file}
	output, err := probe.CombinedOutput()
	check(t, err)
	d.expect(t, string(output), true)
}

// Denied fails the test unless the probes' output shows that none succeeded.
func (d *Decoys) Denied(t testing.TB, output string) { t.Helper(); d.expect(t, output, false) }

func (d *Decoys) expect(t testing.TB, output string, allowed bool) {
	t.Helper()
	if !strings.Contains(output, ": allowed=") {
		t.Fatalf("the probes did not run:\n%s", output)
	}
	for name := range d.table() {
		if want := fmt.Sprintf("%s: allowed=%t\n", name, allowed); !strings.Contains(output, want) {
			t.Errorf("want %s", want)
		}
	}
}

// SkipExamples leaves the examples out where the kernel cannot confine, unless skips are forbidden.
func SkipExamples(cause error) {
	if flag.Parse(); cause != nil && os.Getenv("TASKR_TEST_NO_SKIPS") == "" {
		fmt.Fprintln(os.Stderr, "skipping the examples:", cause)
		_ = flag.Set("test.skip", "^Example")
	}
}
