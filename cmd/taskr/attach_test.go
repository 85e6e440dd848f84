package main

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// answerLines ends a script whose traps must run while it waits for input. It calls answer with
// each line, up to "bye". Only wait is sure to let a trap run: bash can drop one in a read with a timeout.
const answerLines = `
	exec 3<&0
	while read -r line && [ "$line" != bye ]; do answer "$line"; done <&3 &
	until wait $!; do :; done`

// rudeAgent shows its size and what it reads, and tries the clipboard, tmux and some modes.
// It shows the size at its start too, since that may change before the trap is set.
const rudeAgent = `
	trap 'stty size' WINCH
	stty size
	answer() {
		printf '\033]52;c;c2VjcmV0\007\033]52;c;?\033\\\033Ptmux;\033\033]52;c;?\007\033\\\033[?1000h\033[?5h\033[31m'
		echo "got $1"
	}` + answerLines + `
	touch work`

func TestAttach(t *testing.T) {
	eachIsolation(t, func(t *testing.T, isolation string) {
		t.Parallel()
		r := newRepo(t, isolation)
		r.Write("agent", rudeAgent)
		r.Commit()
		r.Sh("taskr start t -i -d -- sh agent; taskr send t early")
		t.Cleanup(func() { r.Sh("taskr stop t") })

		// It shows what was there before, and follows the window.
		s := openScreen(r, 70, 20, `before=$(stty -g); taskr attach t; test "$(stty -g)" = "$before" && echo same modes`)
		s.expect("got early")
		s.expect("20 70")
		s.resize(90, 30)
		s.expect("30 90")
		s.press("hello\r")
		s.expect("got hello")
		s.press(ctrlQ)
		s.expect(`\Adetached; t goes on\n.*\nsame modes`)
		received := s.received()
		if strings.Contains(received, "\x1b]") || strings.Contains(received, "\x1bP") || strings.Contains(received, "\x1b[?5h") {
			t.Errorf("the agent's sequences reached the terminal: %q", received)
		}
		if on := strings.LastIndex(received, "\x1b[?1000h"); on < 0 || !strings.Contains(received[on:], "\x1b[?1000l") {
			t.Errorf("the mouse was not switched on and then off: %q", received)
		}

		// The agent outlives a hangup and a kill.
		for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGKILL} {
			s = openScreen(r, 80, 24, "exec taskr attach t")
			s.expect("got hello")
			r.Must(s.command.Process.Signal(signal))
			<-s.ended
		}

		s = openScreen(r, 80, 24, "exec taskr attach t")
		s.expect("got hello")
		s.press("bye\r")
		s.expect("the agent of t has ended")
		r.Sh("taskr wait t; git cat-file -e taskr/t:work")
	})
}

func TestAgentAtTheUsersTerminalHasNoClipboard(t *testing.T) {
	const clipboard = "\x1b]52;"
	r := newRepo(t, "full")
	r.Write("agent", rudeAgent)
	r.Commit()
	for command, reaches := range map[string]bool{"sh agent": true, "taskr start t -i -- sh agent": false} {
		s := openScreen(r, 80, 24, "exec "+command)
		s.press("hello\r")
		s.expect("got hello")
		s.press("bye\r")
		<-s.ended
		if strings.Contains(s.received(), clipboard) != reaches {
			t.Errorf("%s sent %q", command, s.received())
		}
	}
}

func TestNoCommandQueriesTheTerminal(t *testing.T) {
	r := newRepo(t, "full")
	r.Write("taskr.toml", "gates.test.run = 'true'")
	r.Commit()
	s := openScreen(r, 80, 24, "taskr version; taskr start t -- touch x; taskr list; taskr exec t -- true; taskr gate; echo over")
	s.expect("^over")
	for _, query := range []string{"\x1b]", "\x1b[6n", "\x1b[c", "\x1b[>", "$p"} {
		if strings.Contains(s.received(), query) {
			t.Errorf("%q is in %q", query, s.received())
		}
	}
}

func TestPagerOutlivesCtrlC(t *testing.T) {
	gittest.Need(t, "less")
	r := newRepo(t, "full")
	r.Sh("git commit -q --allow-empty -m first; taskr start t -- sh -c 'seq 200 >numbers'")
	s := openScreen(r, 80, 24, "taskr diff t; echo over")
	s.expect(`^\+10$`)
	s.press(ctrlC)
	time.Sleep(300 * time.Millisecond) // less drops the keys that come with the signal
	s.press("G")
	s.expect(`^\+200$`)
	s.press("q")
	s.expect("over")
}
