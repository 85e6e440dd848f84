package proxy

import (
	"context"
	"io"
	"net"
	"sync"
)

// Forward joins each accepted connection to one from dial, until ctx ends.
func Forward(ctx context.Context, listener net.Listener, dial func() (net.Conn, error)) {
	limited := limitConnections(listener)
	stop := context.AfterFunc(ctx, func() { limited.Close() })
	defer stop()
	for {
		client, err := limited.acceptTCP()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			server, err := dial()
			if err != nil {
				return
			}
			join(ctx, client.TCPConn, server)
		}()
	}
}

// join copies both ways until both sides are done or ctx ends, and then closes
// both. Between two TCP connections the kernel splices.
func join(ctx context.Context, a, b net.Conn) {
	closeBoth := func() {
		a.Close()
		b.Close()
	}
	defer closeBoth()
	stop := context.AfterFunc(ctx, closeBoth)
	defer stop()

	// If one side has merely finished sending, the other may still answer.
	copyOneWay := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		half, canHalfClose := to.(interface{ CloseWrite() error })
		if err != nil || !canHalfClose {
			closeBoth()
			return
		}
		_ = half.CloseWrite()
	}
	var reverse sync.WaitGroup
	reverse.Go(func() { copyOneWay(a, b) })
	copyOneWay(b, a)
	reverse.Wait()
}

// A limitedListener keeps at most MaxConnections open. Unlike netutil's it
// leaves the TCP connection within reach, for splicing and half-closes.
type limitedListener struct {
	net.Listener
	slots     chan struct{} // holds one element for each open connection
	closed    chan struct{}
	closeOnce sync.Once
}

// A limitedConn frees its listener's slot when it is closed.
type limitedConn struct {
	*net.TCPConn
	freeSlot func()
}

func limitConnections(listener net.Listener) *limitedListener {
	return &limitedListener{
		Listener: listener,
		slots:    make(chan struct{}, MaxConnections),
		closed:   make(chan struct{}),
	}
}

func (l *limitedListener) acceptTCP() (*limitedConn, error) {
	select {
	case l.slots <- struct{}{}:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	freeSlot := sync.OnceFunc(func() { <-l.slots })
	conn, err := l.Listener.Accept()
	tcp, accepted := conn.(*net.TCPConn)
	if !accepted {
		freeSlot()
		return nil, err
	}
	return &limitedConn{TCPConn: tcp, freeSlot: freeSlot}, nil
}

func (l *limitedListener) Accept() (net.Conn, error) {
	conn, err := l.acceptTCP()
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (l *limitedListener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

func (c *limitedConn) Close() error {
	c.freeSlot()
	return c.TCPConn.Close()
}
