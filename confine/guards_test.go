package confine

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/guardtest"
)

func TestGuardsAtEachABI(t *testing.T) {
	d := guardtest.New(t, tempDir(t))
	granted := tempDir(t)
	d.Unwritable["a path granted for reading"] = granted
	if os.Geteuid() == 0 {
		d.Unreadable["the shadow file"] = "/etc/shadow"
	}
	d.Control(t)
	bait, file := d.Bait(t)
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETFD, 0)
	check(t, err)
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		for _, abi := range []int{2, 3, 5, 6, 8, 9, detectABI()} {
			t.Run(fmt.Sprint("ABI ", abi), func(t *testing.T) {
				if abi > detectABI() {
					lacks(t, "that Landlock ABI")
				}
				p, err := NewPolicy(Request{Isolation: isolation, Environ: []string{bait}, Grants: []Grant{{Kind: "read", Value: granted}}})
				check(t, err)
				p.abi = abi
				if need, kernel := isolation.floor(); abi < need {
					_, err := p.Sandbox(Layout{})
					if message := fmt.Sprintf("found Landlock ABI %d, and isolation %s needs ABI %d (Linux %s)", abi, isolation, need, kernel); !strings.Contains(fmt.Sprint(err), message) {
						t.Fatalf("got %v, want %s", err, message)
					}
					return
				}
				out, _ := output(t, newSandbox(t, p, Layout{}), Command{Args: d.Args(t)})
				d.Denied(t, out)
			})
		}
	})
}

func TestSocketInAGrantedDirectoryStaysClosed(t *testing.T) {
	if detectABI() < 9 {
		lacks(t, "Landlock ABI 9")
	}
	dir := tempDir(t)
	args := []string{guardtest.Program(t), "-dial", "unix", guardtest.Echo(t, "unix", dir+"/socket")}
	check(t, exec.Command(args[0], args[1:]...).Run())
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		if _, result := output(t, newSandbox(t, newPolicy(t, isolation, Grant{Kind: "write", Value: dir}), Layout{}), Command{Args: args}); result.ExitCode != 1 {
			t.Fatal("status", result.ExitCode)
		}
	})
}

// Each row is a difference that Gaps or the security model names.
func TestWhatOnlyFullCloses(t *testing.T) {
	outside := tempDir(t) + "/file"
	check(t, os.WriteFile(outside, nil, 0o600))
	_, port, _ := net.SplitHostPort(guardtest.Echo(t, "tcp", "127.0.0.1:0"))
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		s := newSandbox(t, newPolicy(t, isolation), Layout{})
		for name, row := range map[string]struct {
			Command
			worksIn Isolation
		}{
			"metadata":       {sh(`stat "$1"`, outside), Landlock},
			"times":          {sh(`touch -c "$1"; test -e "$1"`, outside), Landlock},
			"command lines":  {sh(`grep -qa confine.test /proc/$1/cmdline`, strconv.Itoa(os.Getpid())), Landlock},
			"a host's port":  {Command{Args: []string{guardtest.Program(t), "-listen", "tcp", "127.0.0.1:" + port}}, Full},
			"a private /tmp": {sh(`echo >/tmp/taskr-test-$$`), Full},
			"/dev/shm":       {sh(`echo >/dev/shm/taskr-test-$$`), Full},
			"new ptys":       {sh(`exec 3<>/dev/ptmx`), Full},
			"loopback UDP":   {Command{Args: []string{guardtest.Program(t), "-udp"}}, Full},
		} {
			if out, result := output(t, s, row.Command); (result.ExitCode == 0) != (isolation == row.worksIn) {
				t.Errorf("%s: status %d: %s", name, result.ExitCode, out)
			}
		}
	})
}

func TestRewrittenAddressNeverReachesADecoy(t *testing.T) {
	decoy, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer decoy.Close()
	go func() {
		for conn, err := decoy.Accept(); err == nil; conn, err = decoy.Accept() {
			conn.Close()
		}
	}()
	args := []string{guardtest.Program(t), "-race-to", decoy.Addr().String()}
	if out, _ := exec.Command(args[0], args[1:]...).Output(); string(out) != "own=true decoy=true\n" {
		t.Fatalf("unconfined: %s", out)
	}
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		want(t, newSandbox(t, newPolicy(t, isolation), Layout{}), "own=true decoy=false\n", Command{Args: args})
	})
}

// race connects again and again while another thread flips the address between two ports.
func race(decoy netip.AddrPort) error {
	listener, port, err := listen(0)
	if err != nil {
		return err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	var address struct {
		head atomic.Uint32 // family and port
		ip   [12]byte
	}
	copy(address.ip[:], decoy.Addr().AsSlice())
	go func() {
		for i := 0; ; i++ {
			to := []uint32{uint32(port), uint32(decoy.Port())}[i%2]
			address.head.Store(unix.AF_INET | to>>8<<16 | to<<24)
		}
	}()
	reached := map[int]bool{}
	for range 3000 {
		fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		_, _, _ = unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&address)), unix.SizeofSockaddrInet4)
		peer, _ := unix.Getpeername(fd)
		if to, ok := peer.(*unix.SockaddrInet4); ok {
			reached[to.Port] = true
		}
		unix.Close(fd)
	}
	_, err = fmt.Fprintf(os.Stdout, "own=%t decoy=%t\n", reached[port], reached[int(decoy.Port())])
	return err
}

// The test binary is also the confined program.
func TestMain(m *testing.M) {
	var err error
	switch args := append(slices.Clone(os.Args[1:]), ""); args[0] {
	case "-dial":
		_, err = net.Dial(args[1], args[2])
	case "-listen":
		var listener net.Listener
		if listener, err = net.Listen(args[1], args[2]); err == nil {
			_, err = net.Dial(args[1], listener.Addr().String())
		}
	case "-udp":
		var server net.PacketConn
		if server, err = net.ListenPacket("udp", "127.0.0.1:0"); err == nil {
			_, err = server.WriteTo([]byte("?"), server.LocalAddr())
		}
	case "-race-to":
		err = race(netip.MustParseAddrPort(args[1]))
	default:
		_, err = Doctor(context.Background(), Isolation(os.Getenv("TASKR_ISOLATION")))
		guardtest.SkipExamples(err)
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
