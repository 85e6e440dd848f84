package stage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"
)

// Kind is the meaning of a message.
type Kind byte

// The kinds of message. The host sends the last five, and the runner or the mounter all others.
const (
	SetupFailed   Kind = iota + 1 // Text is the cause, Number its errno
	ProgramFailed                 // Number is the errno of the execution
	ServiceFailed                 // Number is the service's index; Text is a line with the cause, then its log
	Listener                      // FD listens on port Number
	Master                        // FD is the pty's master
	Notifier                      // FD is the seccomp listener
	Started                       // the command is running
	Stopped                       // the command was stopped, as by Ctrl-Z
	Exited                        // Number is the status, as a shell would give it
	Connected                     // FD, if any, is the connection that Dial asked for
	Cloned                        // FD is the mount that Clone asked for
	Unlimited                     // the runner waits for its cgroup; without namespaces, Number is its id

	Signal  // send the signal Number to the command
	Dial    // connect to the address Text of the private loopback
	Clone   // make a detached copy of the mount at the path Text
	Limited // the runner is in its cgroup
	Keep    // remove the cgroups at the path Text once the host has ended
)

// Message travels on a Channel.
type Message struct {
	Kind   Kind
	Number int
	Text   string
	// FD is a descriptor that travels with the message, or NoFD.
	FD int
}

// NoFD is the FD of a message that carries no descriptor.
const NoFD = 0

// A packet is one byte of kind, four of number, and then the text.
const (
	headerSize = 5
	maxText    = 8 << 10
)

// Channel is one end of a packet socket pair.
type Channel int

// Pair returns two connected ends.
func Pair() (host, guest Channel, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, -1, fmt.Errorf("create a channel to the sandbox: %w", err)
	}
	return Channel(fds[0]), Channel(fds[1]), nil
}

// Send writes m and closes its descriptor. A long text is cut short.
func (c Channel) Send(m Message) error {
	packet := []byte{byte(m.Kind)}
	packet = binary.LittleEndian.AppendUint32(packet, uint32(m.Number))
	packet = append(packet, m.Text[:min(len(m.Text), maxText)]...)
	var rights []byte
	if m.FD > NoFD {
		rights = unix.UnixRights(m.FD)
		defer unix.Close(m.FD)
	}
	if err := unix.Sendmsg(int(c), packet, rights, nil, unix.MSG_NOSIGNAL); err != nil {
		return fmt.Errorf("send a message between host and sandbox: %w", err)
	}
	return nil
}

// Receive waits for a message. It returns io.EOF once the other end is gone.
func (c Channel) Receive() (Message, error) {
	const fdSize = 4
	packet := make([]byte, headerSize+maxText)
	rights := make([]byte, unix.CmsgSpace(fdSize))
	for {
		packetLen, rightsLen, _, _, err := unix.Recvmsg(int(c), packet, rights, unix.MSG_CMSG_CLOEXEC)
		// A reset is reported once, ahead of the messages that are still queued.
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ECONNRESET) {
			continue
		}
		if err != nil || packetLen < headerSize {
			return Message{}, io.EOF
		}
		return Message{
			Kind:   Kind(packet[0]),
			Number: int(binary.LittleEndian.Uint32(packet[1:])),
			Text:   string(packet[headerSize:packetLen]),
			FD:     receivedFD(rights[:rightsLen]),
		}, nil
	}
}

// receivedFD returns the one descriptor in a packet's control data, or NoFD.
func receivedFD(rights []byte) int {
	controls, err := unix.ParseSocketControlMessage(rights)
	if err != nil || len(controls) != 1 {
		return NoFD
	}
	fds, err := unix.ParseUnixRights(&controls[0])
	if err != nil || len(fds) != 1 {
		return NoFD
	}
	return fds[0]
}

// Hangup tells the other end that no more messages will come. This end can still receive.
func (c Channel) Hangup() { _ = unix.Shutdown(int(c), unix.SHUT_WR) }

// Close releases this end.
func (c Channel) Close() { unix.Close(int(c)) }
