package proxy

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"time"

	socks "golang.org/x/net/proxy"
)

// A dialFunc is a function in the form in which package socks takes it.
type dialFunc func(network, address string) (net.Conn, error)

func (f dialFunc) Dial(network, address string) (net.Conn, error) { return f(network, address) }

// dialThroughSOCKS asks the user's SOCKS5 proxy for a connection.
func (p *Proxy) dialThroughSOCKS(ctx context.Context, parent *url.URL, target string) (net.Conn, error) {
	dialer, err := socks.FromURL(parent, dialFunc(func(network, address string) (net.Conn, error) {
		conn, err := p.Network.Dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		_ = conn.SetDeadline(time.Now().Add(dialTimeout)) // it fails only on a closed connection
		return conn, nil
	}))
	if err != nil {
		return nil, fmt.Errorf("taskr: use your proxy: %w", err)
	}
	conn, err := dialer.Dial("tcp", target)
	if err != nil {
		return nil, fmt.Errorf("taskr: connect through your proxy: %w", err)
	}
	_ = conn.SetDeadline(time.Time{})
	return conn, nil
}
