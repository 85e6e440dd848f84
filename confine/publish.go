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
func (r *run) publishPorts(ctx context.Context) error {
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
		go proxy.Forward(ctx, listener, func() (net.Conn, error) { return r.dialOwnListener(ctx, proxy.Localhost(port.Sandbox)) })
	}
	return nil
}

// dialOwnListener connects to the first of some loopback addresses at which the sandbox listens.
func (r *run) dialOwnListener(ctx context.Context, addresses []netip.AddrPort) (net.Conn, error) {
	for _, address := range addresses {
		if r.spec.Namespaces {
			conn, err := r.runner.dial(address)
			if !errors.Is(err, errNoListener) {
				return conn, err
			}
		} else if r.broker.Owns(address) {
			return r.policy.network.Dial(ctx, "tcp", address.String())
		}
	}
	return nil, errNoListener
}

// A runnerDialer reaches the private loopback by asking the runner to connect.
type runnerDialer struct {
	mu      sync.Mutex // held from a request to its answer
	channel stage.Channel
	isOpen  bool
}

func (d *runnerDialer) open(channel stage.Channel) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.channel = channel
	d.isOpen = true
}

func (d *runnerDialer) dial(address netip.AddrPort) (net.Conn, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.isOpen {
		return nil, net.ErrClosed
	}
	if err := d.channel.Send(stage.Message{Kind: stage.Dial, Text: address.String()}); err != nil {
		return nil, err
	}
	answer, err := d.channel.Receive()
	if err != nil {
		return nil, fmt.Errorf("connect to %s in the sandbox: %w", address, err)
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
	d.isOpen = false
}
