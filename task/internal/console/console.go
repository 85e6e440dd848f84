// Package console holds an interactive agent's terminal inside taskr, so that
// the agent needs none of the user's.
//
// The agent draws on an emulator. Whoever attaches gets a [Frame] that is made
// from the emulator's cells: text and colours, and never a byte as the agent wrote
// it. So nothing that the agent prints can reach a clipboard or change a terminal.
package console

import (
	"bytes"
	"net"
	"regexp"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"github.com/taskr-dev/taskr/confine"
)

const (
	defaultColumns, defaultRows = 80, 24
	maxColumns, maxRows         = 1000, 500
	// scrollback is in lines.
	scrollback = 1000
)

// Environ describes the emulator to an agent that has no other terminal.
func Environ() []string { return []string{"TERM=xterm-256color", "COLORTERM=truecolor"} }

// Console is the terminal of one run of an agent. It is safe for concurrent use.
type Console struct {
	pty *confine.Pty
	// isMirrored means that the agent has the user's own terminal, which sets the size and answers its queries.
	isMirrored bool
	listener   *net.UnixListener
	closed     chan struct{}
	// answers are the emulator's to the agent's queries.
	answers chan []byte

	mu       sync.Mutex
	emulator *vt.Emulator
	modes    map[ansi.Mode]bool
	bells    int
	// lastOutput is zero until there has been any.
	lastOutput time.Time
	// changed is closed, and replaced, whenever the screen may have changed.
	changed chan struct{}
}

// Open returns a console that can be attached to at a socket. It must be closed.
func Open(socket string, isMirrored bool) (*Console, error) {
	listener, err := listen(socket)
	if err != nil {
		return nil, err
	}
	c := &Console{
		pty:        confine.NewPty(defaultColumns, defaultRows),
		isMirrored: isMirrored,
		listener:   listener,
		closed:     make(chan struct{}),
		answers:    make(chan []byte, 64),
		changed:    make(chan struct{}),
	}
	c.resetEmulator()
	go c.passAnswers()
	go c.accept()
	return c, nil
}

// Pty is for the agent's command, whose output is to be written to the console.
func (c *Console) Pty() *confine.Pty { return c.pty }

// Close ends all attachments.
func (c *Console) Close() {
	c.listener.Close()
	close(c.closed)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.emulator.Close()
}

// resetEmulator needs the lock.
func (c *Console) resetEmulator() {
	if c.emulator != nil {
		c.emulator.Close()
	}
	c.modes = map[ansi.Mode]bool{}
	c.emulator = vt.NewEmulator(c.size())
	c.emulator.SetScrollbackSize(scrollback)
	c.emulator.SetCallbacks(vt.Callbacks{
		Bell:        func() { c.bells++ },
		EnableMode:  func(mode ansi.Mode) { c.modes[mode] = true },
		DisableMode: func(mode ansi.Mode) { delete(c.modes, mode) },
	})
	// The emulator would repeat a character or a tab billions of times, and remember as many modes.
	for _, command := range []int{'b', 'I', 'Z', 'h', 'l', ansi.Command('?', 0, 'h'), ansi.Command('?', 0, 'l')} {
		c.emulator.RegisterCsiHandler(command, hasHugeParameter)
	}
	go c.collectAnswers(c.emulator)
}

func hasHugeParameter(params ansi.Params) bool {
	const largest = 9999
	for _, param := range params {
		if n := param.Param(0); n < 0 || n > largest {
			return true
		}
	}
	return false
}

func (c *Console) size() (columns, rows int) {
	columns, rows = c.pty.Size()
	return min(max(columns, 1), maxColumns), min(max(rows, 1), maxRows)
}

// collectAnswers never waits for the agent, since the emulator waits for it.
func (c *Console) collectAnswers(emulator *vt.Emulator) {
	buffer := make([]byte, 256)
	for {
		n, err := emulator.Read(buffer)
		if err != nil {
			return
		}
		select {
		case c.answers <- bytes.Clone(buffer[:n]):
		default: // the agent asks without reading
		}
	}
}

func (c *Console) passAnswers() {
	for {
		select {
		case <-c.closed:
			return
		case answer := <-c.answers:
			if !c.isMirrored {
				_, _ = c.pty.Write(answer) // the agent may have ended
			}
		}
	}
}

// wideString matches a title or link that is not ASCII. The emulator takes the byte 0x9c
// in a character such as ✳ for its end, and would print the rest. A pty passes each on in one piece.
var wideString = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b\][^\a\x1b]*[[:^ascii:]][^\a\x1b]*(\a|\x1b\\)`)
})

// Write takes the agent's output, and never fails.
func (c *Console) Write(output []byte) (int, error) {
	c.change(func() {
		c.lastOutput = time.Now()
		_, _ = c.emulator.Write(wideString().ReplaceAll(output, nil))
	})
	return len(output), nil
}

// change brings the emulator to the pty's size, calls draw, and wakes those who are attached.
func (c *Console) change(draw func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.changed)
	c.changed = make(chan struct{})
	// The output is hostile, and a fault in the emulator must not end the task.
	defer func() {
		if recover() != nil {
			c.resetEmulator()
		}
	}()
	c.followSize()
	draw()
}

func (c *Console) followSize() {
	columns, rows := c.size()
	if columns == c.emulator.Width() && rows == c.emulator.Height() {
		return
	}
	// The emulator would cut off the bottom, where the latest lines are.
	if excess := c.emulator.CursorPosition().Y + 1 - rows; excess > 0 && !c.emulator.IsAltScreen() {
		_, _ = c.emulator.WriteString(ansi.ScrollUp(excess))
	}
	c.emulator.Resize(columns, rows)
}

func (c *Console) resize(columns, rows int) {
	if !c.isMirrored {
		c.change(func() {
			c.pty.Resize(min(columns, maxColumns), min(rows, maxRows))
			c.followSize()
		})
	}
}
