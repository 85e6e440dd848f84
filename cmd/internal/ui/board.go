package ui

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// A board is the part of a terminal's last lines that is redrawn.
type board struct {
	render func() string
	lines  int
}

// Live reports whether progress is drawn in place.
func (p *Printer) Live() bool { return p.Err.renderer != nil }

// Show redraws what render returns below all other output, until stop is called.
func (p *Printer) Show(render func() string) (stop func()) {
	if !p.Live() {
		return func() {}
	}
	p.mu.Lock()
	p.board.render = render
	p.mu.Unlock()
	ticker, done := time.NewTicker(100*time.Millisecond), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				p.draw()
			case <-done:
				return
			}
		}
	}()
	return func() {
		ticker.Stop()
		close(done)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.erase()
		p.board.render = nil
	}
}

func (p *Printer) erase() { _, _ = io.WriteString(p.Err.file, p.erasure()) }

func (p *Printer) erasure() string {
	lines := p.board.lines
	if p.board.lines = 0; lines == 0 {
		return ""
	}
	return ansi.CursorUp(lines) + "\r" + ansi.EraseScreenBelow
}

func (p *Printer) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.board.render == nil {
		return
	}
	width, height, err := term.GetSize(int(p.Err.file.Fd()))
	if err != nil || width == 0 || height < 4 {
		width, height = 80, 24
	}
	frame := p.erasure()
	lines := strings.FieldsFunc(p.board.render(), func(r rune) bool { return r == '\n' })
	if room := height - 2; len(lines) > room {
		lines = append(lines[:room], fmt.Sprintf("  and %d more", len(lines)-room))
	}
	for _, line := range lines {
		frame += ansi.Truncate(line, width-1, "…") + "\n"
	}
	if p.board.lines = len(lines); frame != "" {
		_, _ = io.WriteString(p.Err.file, frame)
	}
}

func spinner() string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[time.Now().UnixMilli()/100%int64(len(frames))])
}
