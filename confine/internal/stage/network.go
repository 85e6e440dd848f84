package stage

import (
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

var loopback4 = [4]byte{127, 0, 0, 1}

// openNetwork brings the private loopback up, and sends the host a listener
// for each port. The host accepts on those from outside the namespace.
func openNetwork(ports []int) error {
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("raise the loopback: %w", err)
	}
	for _, port := range ports {
		if err := sendListener(port); err != nil {
			return fmt.Errorf("listen on port %d: %w", port, err)
		}
	}
	go serveDials(Channel(dialFD))
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

func sendListener(port int) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	if err := unix.Bind(fd, &unix.SockaddrInet4{Port: port, Addr: loopback4}); err != nil {
		return os.NewSyscallError("bind", err)
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return os.NewSyscallError("listen", err)
	}
	return control.Send(Message{Kind: Listener, Number: port, FD: fd})
}

// serveDials connects to the sandbox's listeners for the host, which cannot reach the
// private loopback itself.
func serveDials(requests Channel) {
	for {
		request, err := requests.Receive()
		if err != nil {
			return
		}
		fd := connect(request.Text)
		_ = requests.Send(Message{Kind: Connected, FD: fd}) // if the host is gone, the next Receive says so
	}
}

// connect returns a socket that is connected to IP:PORT, or NoFD.
func connect(text string) int {
	target, err := netip.ParseAddrPort(text)
	if err != nil {
		return NoFD
	}
	family := unix.AF_INET6
	var address unix.Sockaddr = &unix.SockaddrInet6{Port: int(target.Port()), Addr: target.Addr().As16()}
	if target.Addr().Is4() {
		family = unix.AF_INET
		address = &unix.SockaddrInet4{Port: int(target.Port()), Addr: target.Addr().As4()}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return NoFD
	}
	if err := unix.Connect(fd, address); err != nil {
		unix.Close(fd)
		return NoFD
	}
	return fd
}
