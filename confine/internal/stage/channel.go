package stage

import (
	"encoding/binary"
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// Kind is the meaning of a message.
type Kind byte

// Messages from the runner, then those from the host.
const (
	SetupFailed   Kind = iota + 1 // Text is the cause, Number its errno
	ProgramFailed                 // Number is the errno of the execution
	ServiceFailed                 // Number is the service's index, Text the cause and its log
	Listener                      // FD listens on port Number
	Master                        // FD is the terminal's master
	Notifier                      // FD is the seccomp listener
	Started
	Stopped
	Exited    // Number is the status, as a shell would give it
	Connected // FD, if any, is the connection that Dial asked for

	Signal // Number is the signal
	Dial   // Number is a port of the private loopback
)

// Message travels on a Channel. FD is zero when there is no descriptor.
type Message struct {
	Kind   Kind
	Number int
	Text   string
	FD     int
}

const (
	headerSize = 5
	maxText    = 8 << 10
)

// Channel is one end of a packet socket pair.
type Channel int

// Pair returns two connected ends.
func Pair() (host, guest Channel, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	return Channel(fds[0]), Channel(fds[1]), err
}

// Send writes m and closes its descriptor.
func (c Channel) Send(m Message) error {
	packet := binary.LittleEndian.AppendUint32([]byte{byte(m.Kind)}, uint32(m.Number))
	packet = append(packet, m.Text[:min(len(m.Text), maxText)]...)
	var rights []byte
	if m.FD > 0 {
		rights = unix.UnixRights(m.FD)
		defer unix.Close(m.FD)
	}
	return unix.Sendmsg(int(c), packet, rights, nil, unix.MSG_NOSIGNAL)
}

// Receive waits for a message. It returns io.EOF once the other end is gone.
func (c Channel) Receive() (Message, error) {
	packet, rights := make([]byte, headerSize+maxText), make([]byte, unix.CmsgSpace(4))
	n, rightsLen, _, _, err := unix.Recvmsg(int(c), packet, rights, unix.MSG_CMSG_CLOEXEC)
	// A reset is reported once, ahead of the messages that are still queued.
	if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ECONNRESET) {
		return c.Receive()
	}
	if err != nil || n < headerSize {
		return Message{}, io.EOF
	}
	m := Message{Kind: Kind(packet[0]), Number: int(binary.LittleEndian.Uint32(packet[1:])), Text: string(packet[headerSize:n])}
	if controls, _ := unix.ParseSocketControlMessage(rights[:rightsLen]); len(controls) == 1 {
		if fds, _ := unix.ParseUnixRights(&controls[0]); len(fds) == 1 {
			m.FD = fds[0]
		}
	}
	return m, nil
}

// Hangup tells the other end that this one is done, and leaves it readable.
func (c Channel) Hangup() { _ = unix.Shutdown(int(c), unix.SHUT_WR) }

// Close releases the end.
func (c Channel) Close() { unix.Close(int(c)) }
