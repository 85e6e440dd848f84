package proxy

import (
	"context"
	"io"
	"net"
	"sync"
)

// Forward joins each connection to one from dial, until ctx ends.
func Forward(ctx context.Context, listener net.Listener, dial func() (net.Conn, error)) {
	limited := limit(listener)
	defer context.AfterFunc(ctx, func() { limited.Close() })()
	for {
		client, err := limited.accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			if server, err := dial(); err == nil {
				join(ctx, client.TCPConn, server)
			}
		}()
	}
}

// join copies both ways and passes half-closes on. Between TCP connections
// the kernel splices.
func join(ctx context.Context, a, b net.Conn) {
	closeBoth := func() { a.Close(); b.Close() }
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	pump := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
			_ = half.CloseWrite()
		} else {
			closeBoth()
		}
	}
	var back sync.WaitGroup
	back.Go(func() { pump(a, b) })
	pump(b, a)
	back.Wait()
}

// limitedListener bounds the open connections. Unlike netutil's it keeps the
// TCP connection within reach, for splicing and half-closes.
type limitedListener struct {
	net.Listener
	slots  chan struct{}
	closed chan struct{}
	once   sync.Once
}

type limitedConn struct {
	*net.TCPConn
	release func()
}

func limit(listener net.Listener) *limitedListener {
	return &limitedListener{Listener: listener, slots: make(chan struct{}, MaxConnections), closed: make(chan struct{})}
}

func (l *limitedListener) accept() (*limitedConn, error) {
	select {
	case l.slots <- struct{}{}:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	conn, err := l.Listener.Accept()
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		<-l.slots
		return nil, err
	}
	return &limitedConn{tcp, sync.OnceFunc(func() { <-l.slots })}, nil
}

func (l *limitedListener) Accept() (net.Conn, error) {
	conn, err := l.accept()
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (l *limitedListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

func (c *limitedConn) Close() error {
	c.release()
	return c.TCPConn.Close()
}

// buffers lends copy buffers large enough to keep up with the loopback.
type buffers struct{}

const bufferSize = 256 << 10

var bufferPool sync.Pool

func (buffers) Get() []byte {
	if buffer, ok := bufferPool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (buffers) Put(buffer []byte) { bufferPool.Put((*[bufferSize]byte)(buffer)) }
