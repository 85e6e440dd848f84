package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// console is a user at an interactive shell.
type console struct {
	*gittest.Repo
	master *os.File
	seen   []byte
}

func newConsole(r *gittest.Repo) *console {
	shell := exec.Command("bash", "--norc", "--noediting", "-i")
	shell.Dir, shell.Env = r.Dir, append(slices.Clone(r.Env), "PS1=host> ", "TERM=xterm")
	master, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 30, Cols: 100})
	r.Must(err)
	r.Cleanup(func() { master.Close(); _ = shell.Process.Signal(unix.SIGHUP); _ = shell.Wait() })
	return &console{Repo: r, master: master}
}

// say types, waits for a pattern, and returns all that came before its end.
func (c *console) say(keys, pattern string) string {
	c.Helper()
	_, err := c.master.WriteString(keys)
	c.Must(err)
	for chunk, wanted, start := make([]byte, 4096), regexp.MustCompile(pattern), time.Now(); time.Since(start) < 30*time.Second; {
		if at := wanted.FindIndex(c.seen); at != nil {
			text := string(c.seen[:at[1]])
			c.seen = c.seen[at[1]:]
			return text
		}
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(c.master.Fd()), Events: unix.POLLIN}}, 100); n > 0 {
			n, _ := c.master.Read(chunk)
			c.seen = append(c.seen, chunk[:n]...)
		}
	}
	c.Fatalf("after %q, no %q in %q", keys, pattern, c.seen)
	return ""
}

func TestTerminal(t *testing.T) {
	eachIsolation(t, func(t *testing.T, isolation string) {
		r := newRepo(t, isolation)
		r.Write("taskr.toml", "agent = 'mine'\n[agents.mine]\ninteractive = ['bash', 'agent']\n[gates.test]\nrun = 'sleep 0.5; printf \"\\033]0;title\\007\"; false'\n")
		r.Write("agent", `trap 'stty size' WINCH; trap 'echo resumed' CONT; trap 'touch x; exit' INT; stty size; while :; do read -t 0.1 line && echo "got $line"; done`)
		r.Commit()
		c := newConsole(r)
		c.say("stty -g >../before; taskr start t\n", `Accept\? \[y/N\]`)
		c.say("y\n", "30 100")
		r.Must(pty.Setsize(c.master, &pty.Winsize{Rows: 40, Cols: 90}))
		c.say("", "40 90")
		c.say("\x1a", `Stopped(?s:.*)host> `)
		c.say("fg\n", "resumed")
		c.say("hello\n", "got hello")
		live := c.say("\x03", `next:.* taskr resume t(?s:.*)host> `)
		if !regexp.MustCompile(`(?s)\x1b\[36m. running.*\x1b\[31mfailed`).MatchString(live) || regexp.MustCompile(`\x1b\]`).MatchString(live) {
			t.Errorf("%q", live)
		}
		c.say("stty -g | cmp - ../before && echo same$?\n", "same0")
		if plain := c.say("NO_COLOR=1 taskr gate --task t\n", `failed: tree(?s:.*)host> `); regexp.MustCompile(`\x1b`).MatchString(plain) {
			t.Errorf("%q", plain)
		}
	})
}
