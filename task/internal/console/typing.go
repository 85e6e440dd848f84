package console

import (
	"context"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// AwaitPause waits until a program that is starting has drawn something and paused, for
// two seconds at most. It reports false if ctx ends first.
func (c *Console) AwaitPause(ctx context.Context) bool {
	await(ctx, 2*time.Second, func() bool { return c.hasPaused(200 * time.Millisecond) })
	return ctx.Err() == nil
}

func (c *Console) hasPaused(pause time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.lastOutput.IsZero() && time.Since(c.lastOutput) >= pause
}

// AwaitPrompt waits until a program that draws its own prompt shows what is typed, since one that
// is starting throws keys away. It types a mark and rubs that out again. It reports false if ctx ends first.
func (c *Console) AwaitPrompt(ctx context.Context) bool {
	const mark, backspace, patience = "§", "\x7f", 2 * time.Second
	for ctx.Err() == nil {
		if !await(ctx, patience, c.takesPaste) {
			continue
		}
		// It may still be loading its conversation. One that is at work never pauses.
		await(ctx, 5*time.Second, func() bool { return c.hasPaused(time.Second) })
		before := c.count(mark)
		if c.pty.Type(mark) != nil || !c.pty.AwaitRead(ctx) {
			return false
		}
		isShown := await(ctx, patience, func() bool { return c.count(mark) > before })
		if c.pty.Type(backspace) != nil {
			return false
		}
		if isShown && await(ctx, patience, func() bool { return c.count(mark) <= before }) {
			return true
		}
	}
	return false
}

// count says how often the screen shows a text.
func (c *Console) count(text string) int {
	frame, _ := c.frame(0)
	return strings.Count(strings.Join(frame.Lines, "\n"), text)
}

// await reports whether something comes to hold in time.
func await(ctx context.Context, patience time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(patience); !holds(); {
		if time.Now().After(deadline) || !sleep(ctx, 50*time.Millisecond) {
			return false
		}
	}
	return true
}

func (c *Console) takesPaste() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.modes[ansi.ModeBracketedPaste]
}

// Type enters a message and presses Enter. It reports whether the agent has read that, before it or ctx ended.
func (c *Console) Type(ctx context.Context, message string) bool {
	// An Enter that comes right behind pasted text is taken for a part of it.
	const pauseBeforeEnter = 300 * time.Millisecond

	text := withoutControls(strings.TrimRight(message, "\r\n"))
	if !c.takesPaste() {
		return c.pty.Type(text+"\r") == nil && c.pty.AwaitRead(ctx)
	}
	pasted := c.pty.Type(ansi.BracketedPasteStart+text+ansi.BracketedPasteEnd) == nil && c.pty.AwaitRead(ctx)
	return pasted && sleep(ctx, pauseBeforeEnter) && c.pty.Type("\r") == nil && c.pty.AwaitRead(ctx)
}

// withoutControls keeps a message from pressing keys such as Ctrl-C or Esc.
func withoutControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
