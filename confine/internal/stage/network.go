package stage

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

var loopback = [4]byte{127, 0, 0, 1}

// openNetwork raises the private loopback and hands the host its listeners on it.
func (r *runner) openNetwork() error {
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("raise the loopback: %w", err)
	}
	for _, port := range r.Listen {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err == nil {
			err = errors.Join(unix.Bind(fd, &unix.SockaddrInet4{Port: port, Addr: loopback}), unix.Listen(fd, unix.SOMAXCONN))
		}
		if err == nil {
			err = control.Send(Message{Kind: Listener, Number: port, FD: fd})
		}
		if err != nil {
			return fmt.Errorf("listen on port %d: %w", port, err)
		}
	}
	go serveDials(Channel(dialFD))
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// serveDials connects the host to published ports.
func serveDials(requests Channel) {
	for {
		m, err := requests.Receive()
		if err != nil {
			return
		}
		fd := connect(unix.AF_INET, &unix.SockaddrInet4{Port: m.Number, Addr: loopback})
		if fd == 0 { // Node binds "localhost" to ::1 alone
			fd = connect(unix.AF_INET6, &unix.SockaddrInet6{Port: m.Number, Addr: [16]byte{15: 1}})
		}
		_ = requests.Send(Message{Kind: Connected, FD: fd})
	}
}

func connect(family int, address unix.Sockaddr) int {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	if unix.Connect(fd, address) != nil {
		unix.Close(fd)
		return 0
	}
	return fd
}
