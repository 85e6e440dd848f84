package confine

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/guardtest"
)

// helperPrograms are what the test binary does instead of testing, by its
// first argument. Tests run them in a sandbox.
var helperPrograms = map[string]func(args []string) error{
	"-dial":          func(args []string) error { return dialOnce(args[0], args[1]) },
	"-listen":        func(args []string) error { return listenAndDial(args[0], args[1]) },
	"-udp":           func([]string) error { return sendUDPToSelf() },
	"-race-to":       func(args []string) error { return connectWhileRewriting(netip.MustParseAddrPort(args[0])) },
	"-short-address": func([]string) error { return connectWithShortAddress() },
}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && helperPrograms[os.Args[1]] != nil {
		program := helperPrograms[os.Args[1]]
		if err := program(os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	_, err := Doctor(context.Background(), Isolation(os.Getenv("TASKR_ISOLATION")))
	guardtest.SkipExamples(err)
	os.Exit(m.Run())
}

// helperCommand returns a command that runs one of helperPrograms.
func helperCommand(t testing.TB, args ...string) Command {
	return Command{Args: append([]string{guardtest.Program(t)}, args...)}
}

func dialOnce(network, address string) error {
	conn, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	return conn.Close()
}

func listenAndDial(network, address string) error {
	listener, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	defer listener.Close()
	return dialOnce(network, listener.Addr().String())
}

func sendUDPToSelf() error {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	_, err = server.WriteTo([]byte("?"), server.LocalAddr())
	return err
}

// acceptAndClose serves a listener until it is closed.
func acceptAndClose(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		conn.Close()
	}
}

// A mutableAddress is a struct sockaddr_in whose port can change while the kernel reads it.
type mutableAddress struct {
	familyAndPort atomic.Uint32
	ip            [4]byte
	_             [8]byte
}

func (a *mutableAddress) setPort(port uint16) {
	var head [4]byte
	binary.NativeEndian.PutUint16(head[:], unix.AF_INET)
	binary.BigEndian.PutUint16(head[2:], port)
	a.familyAndPort.Store(binary.NativeEndian.Uint32(head[:]))
}

// connectWhileRewriting connects again and again while another thread flips the
// address between a listener of its own and the decoy. It prints which it reached.
func connectWhileRewriting(decoy netip.AddrPort) error {
	listener, ownPort, err := listenOnHost(0)
	if err != nil {
		return err
	}
	go acceptAndClose(listener)
	address := &mutableAddress{ip: decoy.Addr().As4()}
	go func() {
		for {
			address.setPort(uint16(ownPort))
			address.setPort(decoy.Port())
		}
	}()
	reached := map[int]bool{}
	for range 3000 {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		// A refused attempt has no peer, and counts for neither port.
		_, _, _ = unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(address)), unix.SizeofSockaddrInet4)
		peer, err := unix.Getpeername(fd)
		if peer, isIPv4 := peer.(*unix.SockaddrInet4); err == nil && isIPv4 {
			reached[peer.Port] = true
		}
		unix.Close(fd)
	}
	_, err = fmt.Fprintf(os.Stdout, "own=%t decoy=%t\n", reached[ownPort], reached[int(decoy.Port())])
	return err
}

// connectWithShortAddress passes connect an address of which only the first
// byte is readable, so it names no destination. It prints the errno.
func connectWithShortAddress() error {
	pageSize := os.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 2*pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return err
	}
	if err := unix.Mprotect(pages[pageSize:], unix.PROT_NONE); err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&pages[pageSize-1])), unix.SizeofSockaddrInet4)
	_, err = fmt.Fprintln(os.Stdout, unix.ErrnoName(errno))
	return err
}
