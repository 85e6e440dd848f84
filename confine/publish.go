package confine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"

	"github.com/taskr-dev/taskr/confine/internal/proxy"
	"github.com/taskr-dev/taskr/confine/internal/stage"
)

var errNoListener = errors.New("nothing listens there")

// publishPorts listens on the host for each published port, and forwards its
// connections into the sandbox.
func (r *run) publishPorts(ctx context.Context, runner *runnerDialer) error {
	for _, port := range r.command.Publish {
		listener, _, err := listenOnHost(port.Host)
		if err != nil {
			return &GrantError{
				Kind:   "published port",
				Value:  strconv.Itoa(port.Host),
				Reason: err.Error(),
				Remedy: "choose a free one with --publish HOSTPORT:PORT",
			}
		}
		if !r.spec.Namespaces && port.Host == port.Sandbox {
			listener.Close() // the command's own listener will be on the host's loopback
			continue
		}
		r.onCleanUp(func() { listener.Close() })
		go proxy.Forward(ctx, listener, func() (net.Conn, error) {
			if r.spec.Namespaces {
				return runner.dial(port.Sandbox)
			}
			return r.dialOwnListener(ctx, port.Sandbox)
		})
	}
	return nil
}

// dialOwnListener connects to a port of the host's loopback, if the listener there is the sandbox's.
func (r *run) dialOwnListener(ctx context.Context, port int) (net.Conn, error) {
	for _, ip := range []string{"127.0.0.1", "::1"} {
		address := netip.AddrPortFrom(netip.MustParseAddr(ip), uint16(port))
		if r.broker.Owns(address) {
			return r.policy.network.Dial(ctx, "tcp", address.String())
		}
	}
	return nil, errNoListener
}

// A runnerDialer reaches the private loopback by asking the runner to connect.
type runnerDialer struct {
	mu      sync.Mutex // held from a request to its answer
	channel stage.Channel
	closed  bool
}

func (d *runnerDialer) dial(port int) (net.Conn, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, net.ErrClosed
	}
	if err := d.channel.Send(stage.Message{Kind: stage.Dial, Number: port}); err != nil {
		return nil, err
	}
	answer, err := d.channel.Receive()
	if err != nil {
		return nil, fmt.Errorf("connect to port %d of the sandbox: %w", port, err)
	}
	if answer.FD == stage.NoFD {
		return nil, errNoListener
	}
	file := os.NewFile(uintptr(answer.FD), "connection")
	defer file.Close()
	return net.FileConn(file)
}

func (d *runnerDialer) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.channel.Close()
	d.closed = true
}
