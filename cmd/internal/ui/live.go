package ui

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	redrawInterval = 100 * time.Millisecond
	// suspendedAfter is a time without a redraw that shows that taskr was suspended.
	suspendedAfter = 5 * redrawInterval
)

// A liveArea is the last lines of a terminal, which are redrawn in place.
// Any other output erases it first, and it comes back below at the next redraw.
type liveArea struct {
	// render is nil while nothing is shown.
	render func() string
	// height counts the lines that are on the screen now.
	height int
	// drawn is when they were written.
	drawn time.Time
}

// CanRedraw reports whether stderr is a terminal on which lines can be redrawn.
func (p *Printer) CanRedraw() bool { return p.Err.renderer != nil }

// ShowLive keeps what render returns on the screen, below all other output,
// until stop is called. It shows nothing unless [Printer.CanRedraw].
func (p *Printer) ShowLive(render func() string) (stop func()) {
	if !p.CanRedraw() {
		return func() {}
	}
	p.setLive(render)

	stopped := make(chan struct{})
	go func() {
		ticker := time.NewTicker(redrawInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				p.redrawLive()
			case <-stopped:
				return
			}
		}
	}()
	return func() {
		close(stopped)
		p.setLive(nil)
	}
}

// setLive erases the live area and says what is to fill it from now on.
func (p *Printer) setLive(render func() string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eraseLive()
	p.live.render = render
}

func (p *Printer) redrawLive() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.live.render != nil && inForeground(p.Err.file) {
		p.replaceLive(p.fitToTerminal(p.live.render()))
	}
}

// inForeground reports whether a terminal is this process's to draw on, and not the shell's.
func inForeground(terminal *os.File) bool {
	group, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp() // only the controlling terminal has jobs
}

// eraseLive takes the live area off the screen. The caller holds p.mu.
func (p *Printer) eraseLive() { p.replaceLive(nil) }

// replaceLive erases and draws in one write, so that nothing flickers. The caller holds p.mu.
func (p *Printer) replaceLive(lines []string) {
	var frame strings.Builder
	// After Ctrl-Z the last lines on the screen are the shell's, and must stay.
	if p.live.height > 0 && time.Since(p.live.drawn) < suspendedAfter {
		frame.WriteString(ansi.CursorUp(p.live.height) + "\r" + ansi.EraseScreenBelow)
	}
	for _, line := range lines {
		frame.WriteString(line + "\n")
	}
	p.live.height = len(lines)
	p.live.drawn = time.Now()
	if frame.Len() > 0 {
		_, _ = io.WriteString(p.Err.file, frame.String())
	}
}

// fitToTerminal cuts text to lines that neither wrap nor scroll, since the
// cursor could not then be moved back to the first of them.
func (p *Printer) fitToTerminal(text string) []string {
	width, height, err := term.GetSize(int(p.Err.file.Fd()))
	if err != nil || width == 0 || height < 4 {
		width, height = 80, 24
	}

	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	room := height - 2 // one line for "and N more", and one for the cursor
	if len(lines) > room {
		lines = append(lines[:room], fmt.Sprintf("  and %d more", len(lines)-room))
	}
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, width-1, "…")
	}
	return lines
}

// spinner returns the current frame of a turning wheel.
func spinner() string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	step := time.Now().UnixMilli() / redrawInterval.Milliseconds()
	return string(frames[step%int64(len(frames))])
}
