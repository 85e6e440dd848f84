package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

const (
	ctrlC = "\x03"
	ctrlZ = "\x1a"
	// untilPrompt is a pattern for everything up to the shell's next prompt.
	untilPrompt = `(?s:.*)host> `
)

// A console is a user at an interactive shell.
type console struct {
	user   *gittest.Repo
	master *os.File
	unread []byte // what the screen has shown since the last expect
}

func newConsole(r *gittest.Repo) *console {
	shell := exec.Command("bash", "--norc", "--noediting", "-i")
	shell.Dir = r.Dir
	shell.Env = append(slices.Clone(r.Env), "PS1=host> ", "TERM=xterm")
	master, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 30, Cols: 100})
	r.Must(err)
	r.Cleanup(func() {
		// Either may fail, since the shell ends by the hangup.
		master.Close()
		_ = shell.Process.Signal(unix.SIGHUP)
		_ = shell.Wait()
	})
	return &console{user: r, master: master}
}

func (c *console) press(keys string) {
	c.user.Helper()
	_, err := c.master.WriteString(keys)
	c.user.Must(err)
}

// expect waits for a pattern, and returns all that the screen has shown up to its end.
func (c *console) expect(pattern string) string {
	c.user.Helper()
	wanted := regexp.MustCompile(pattern)
	deadline := time.Now().Add(30 * time.Second)
	for time.Now().Before(deadline) {
		if match := wanted.FindIndex(c.unread); match != nil {
			shown := string(c.unread[:match[1]])
			c.unread = c.unread[match[1]:]
			return shown
		}
		c.readBriefly()
	}
	c.user.Fatalf("no %q in %q", pattern, c.unread)
	return ""
}

func (c *console) readBriefly() {
	const milliseconds = 100
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(c.master.Fd()), Events: unix.POLLIN}}, milliseconds)
	if err != nil || ready == 0 { // a signal, or nothing yet
		return
	}
	chunk := make([]byte, 4096)
	n, err := c.master.Read(chunk)
	c.user.Must(err)
	c.unread = append(c.unread, chunk[:n]...)
}

// The agent has the terminal in raw mode, which a job in the background may not set.
func TestSuspendedInteractiveRun(t *testing.T) {
	const settings = `
		agent = 'mine'
		[agents.mine]
		interactive = ['sh', '-c', 'touch kept; echo ready; while read line; do echo "got $line"; done']`

	eachIsolation(t, func(t *testing.T, isolation string) {
		r := newRepo(t, isolation)
		r.Write("taskr.toml", settings)
		r.Commit()
		c := newConsole(r)
		c.press("stty -g >../before; taskr start t --trust\n")
		c.expect("ready")

		// In the background it leaves the keyboard to the shell, and after fg it has it again.
		c.press(ctrlZ)
		c.expect("Stopped" + untilPrompt)
		c.press("bg; sleep 0.3; jobs\n")
		c.expect("Running" + untilPrompt)
		c.press("fg\nhello\n")
		c.expect("got hello")

		c.press(ctrlZ)
		c.expect("Stopped" + untilPrompt)
		c.press("taskr stop t; wait; stty -g | cmp - ../before && echo same$?\n")
		c.expect("(?s)interrupted.*same0")
		r.Sh("git show taskr/t:kept")
	})
}

func TestCtrlCEndsAWaitForInput(t *testing.T) {
	r := newRepo(t, "full")
	r.Write("taskr.toml", "sandbox.env = ['CI']\ngates.test.run = 'true'")
	r.Commit()
	c := newConsole(r)

	c.press("taskr start t --prompt-file -\n")
	c.expect("waiting for the prompt")
	c.press(ctrlC)
	c.expect("interrupted" + untilPrompt)

	c.press("taskr gate\n")
	c.expect(`Accept\?`)
	c.press(ctrlC)
	c.expect(untilPrompt)
}

func TestCtrlCInterruptsACommandThatHasTheTerminal(t *testing.T) {
	r := newRepo(t, "full")
	r.Write("taskr.toml", "gates.test.run = 'true'")
	r.Commit()
	c := newConsole(r)
	c.press("taskr start t -- sh -c 'echo ready$?; exec sleep 1000'\n")
	c.expect("ready0")
	c.press(ctrlC)
	c.expect("interrupted.*ended with Ctrl-C" + untilPrompt)
}

// The table of gates is redrawn by moving the cursor up, over what would be the shell's lines.
func TestTableLeavesTheShellsLinesAlone(t *testing.T) {
	const cursorUp = "\x1b[A"
	r := newRepo(t, "full")
	r.Write("taskr.toml", "gates.test.run = 'sleep 1000'")
	r.Commit()
	c := newConsole(r)
	c.press("taskr gate\n")
	c.expect(regexp.QuoteMeta(cursorUp))
	c.press(ctrlZ)
	c.expect("Stopped" + untilPrompt)

	c.press("sleep 0.5; bg; sleep 0.3; fg\n")
	if shown := c.expect(" running"); strings.Contains(shown, cursorUp) || strings.Count(shown, "taskr gate") != 2 {
		t.Errorf("the table was drawn over the shell's lines, or before fg: %q", shown)
	}
	c.press(ctrlC)
	c.expect(untilPrompt)
}

func TestTerminal(t *testing.T) {
	// The gate tries to set the terminal's title, and fails.
	const settings = `
		agent = 'mine'
		[agents.mine]
		interactive = ['sh', 'agent']
		[gates.test]
		run = 'sleep 0.5; printf "\033]0;title\007"; false'`
	const agent = `
		trap 'stty size' WINCH
		trap 'echo resumed' CONT
		trap 'touch x; exit 0' INT
		stty size
		answer() { echo "got $1"; }` + answerLines

	eachIsolation(t, func(t *testing.T, isolation string) {
		r := newRepo(t, isolation)
		r.Write("taskr.toml", settings)
		r.Write("agent", agent)
		r.Commit()
		c := newConsole(r)

		// taskr asks for trust, and the agent follows the terminal's size.
		c.press("stty -g >../before; taskr start t\n")
		c.expect(`Accept\? \[y/N\]`)
		c.press("y\n")
		c.expect("30 100")
		r.Must(pty.Setsize(c.master, &pty.Winsize{Rows: 40, Cols: 90}))
		c.expect("40 90")

		// Job control works, and keys reach the agent.
		c.press(ctrlZ)
		c.expect("Stopped" + untilPrompt)
		c.press("fg\n")
		c.expect("resumed")
		c.press("hello\n")
		c.expect("got hello")

		// Ctrl-C ends the agent. The gate is shown live, and cannot control the terminal.
		c.press(ctrlC)
		live := c.expect(`next:.* taskr resume t` + untilPrompt)
		if cyanThenRed := regexp.MustCompile(`(?s)\x1b\[36m. running.*\x1b\[31mfailed`); !cyanThenRed.MatchString(live) {
			t.Errorf("the gate's progress is not in colour: %q", live)
		}
		if strings.Contains(live, "\x1b]") {
			t.Errorf("the gate's escape sequence reached the terminal: %q", live)
		}

		// The terminal's modes are as they were.
		c.press("stty -g | cmp - ../before && echo same$?\n")
		c.expect("same0")

		c.press("NO_COLOR=1 taskr gate --task t\n")
		if plain := c.expect("failed: tree" + untilPrompt); strings.Contains(plain, "\x1b") {
			t.Errorf("an escape sequence in spite of NO_COLOR: %q", plain)
		}
	})
}
