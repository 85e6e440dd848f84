package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// The socket carries lines of JSON: requests to the console, and frames back.
// It lies in the task's directory, which no sandbox and no other user can enter.

type request struct {
	Keys []byte `json:",omitempty"`
	// Columns and Rows are a new size, if both are set.
	Columns, Rows int `json:",omitempty"`
	// Scroll goes that many lines further back. Keys return to the end.
	Scroll int `json:",omitempty"`
}

// withShortPath calls use with an address for a socket whose own path may be too long for one.
func withShortPath(socket string, use func(*net.UnixAddr) error) error {
	dir, err := os.Open(filepath.Dir(socket))
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(socket))})
}

func listen(socket string) (listener *net.UnixListener, err error) {
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("replace the terminal's socket: %w", err)
	}
	err = withShortPath(socket, func(address *net.UnixAddr) error {
		listener, err = net.ListenUnix("unix", address)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listen for `taskr attach`: %w", err)
	}
	listener.SetUnlinkOnClose(false) // by then its address means another file
	if err := os.Chmod(socket, 0o600); err != nil {
		listener.Close()
		return nil, fmt.Errorf("keep the terminal's socket private: %w", err)
	}
	return listener, nil
}

func (c *Console) accept() {
	for {
		conn, err := c.listener.AcceptUnix()
		if err != nil {
			return
		}
		if isOwnUser(conn) {
			go c.serve(conn)
		} else {
			conn.Close()
		}
	}
}

func isOwnUser(conn *net.UnixConn) (isOwn bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		isOwn = err == nil && int(peer.Uid) == os.Geteuid()
	})
	return err == nil && isOwn
}

// serve sends the latest frame whenever the last has been taken, so a slow client holds nobody up.
func (c *Console) serve(conn net.Conn) {
	const shortestFrame = 15 * time.Millisecond
	defer conn.Close()
	var back atomic.Int64
	hungUp := make(chan struct{})
	go func() {
		defer close(hungUp)
		c.obey(conn, &back)
	}()
	for frames := json.NewEncoder(conn); ; time.Sleep(shortestFrame) {
		frame, changed := c.frame(int(back.Load()))
		// A client that has gone may have left keys behind, so only hungUp says that it is done.
		_ = frames.Encode(frame)
		select {
		case <-changed:
		case <-hungUp:
			return
		case <-c.closed:
			return
		}
	}
}

// obey carries out a client's requests. Back is how far that client has scrolled.
func (c *Console) obey(client io.Reader, back *atomic.Int64) {
	requests := json.NewDecoder(client)
	for {
		var r request
		if err := requests.Decode(&r); err != nil {
			return
		}
		if r.Columns > 0 && r.Rows > 0 {
			c.resize(r.Columns, r.Rows)
		}
		if len(r.Keys) > 0 {
			r.Scroll = -int(back.Load())
			_, _ = c.pty.Write(r.Keys) // the agent may have ended
		}
		if r.Scroll != 0 {
			c.change(func() { back.Store(int64(min(max(int(back.Load())+r.Scroll, 0), c.linesAbove()))) })
		}
	}
}

// Client is attached to a console. One goroutine may wait for frames while others send.
type Client struct {
	conn   *net.UnixConn
	frames *json.Decoder
	mu     sync.Mutex
}

// Dial attaches to the console at a socket.
func Dial(socket string) (*Client, error) {
	c := &Client{}
	err := withShortPath(socket, func(address *net.UnixAddr) (err error) {
		c.conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	if err != nil {
		return nil, err
	}
	c.frames = json.NewDecoder(c.conn)
	return c, nil
}

// Next waits for a frame. It returns [io.EOF] once the agent has ended, or the client is closed.
func (c *Client) Next() (Frame, error) {
	var frame Frame
	if err := c.frames.Decode(&frame); err != nil {
		return Frame{}, io.EOF
	}
	return frame, nil
}

// Press sends keys.
func (c *Client) Press(keys []byte) error { return c.send(request{Keys: keys}) }

// Resize asks for a size.
func (c *Client) Resize(columns, rows int) error {
	return c.send(request{Columns: columns, Rows: rows})
}

// Scroll goes some lines further back, or forward if that is negative.
func (c *Client) Scroll(lines int) error { return c.send(request{Scroll: lines}) }

func (c *Client) send(r request) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return json.NewEncoder(c.conn).Encode(r)
}

// Close detaches.
func (c *Client) Close() error { return c.conn.Close() }
