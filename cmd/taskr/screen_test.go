package main

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// A screen is a terminal window with one command in it.
type screen struct {
	user    *gittest.Repo
	command *exec.Cmd
	master  *os.File
	// ended is closed once all of the command's output is on the screen.
	ended chan struct{}

	mu       sync.Mutex
	emulator *vt.Emulator
	raw      []byte
}

func openScreen(r *gittest.Repo, columns, rows int, script string) *screen {
	command := r.Command(script)
	command.Env = append(slices.Clone(r.Env), "TERM=xterm-256color", "LANG=C.UTF-8")
	master, err := pty.StartWithSize(command, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)})
	r.Must(err)
	s := &screen{user: r, command: command, master: master, ended: make(chan struct{}), emulator: vt.NewEmulator(columns, rows)}
	// The terminal answers no query, which must hold nothing up.
	go func() { _, _ = io.Copy(io.Discard, s.emulator) }()
	go func() {
		defer close(s.ended)
		_, _ = io.Copy(s, master) // it ends with EIO
	}()
	r.Cleanup(func() {
		_ = command.Process.Kill() // it may have ended
		_ = command.Wait()
		master.Close()
	})
	return s
}

func (s *screen) Write(output []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.raw = append(s.raw, output...)
	return s.emulator.Write(output)
}

// received returns every byte so far.
func (s *screen) received() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.raw)
}

func (s *screen) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var text strings.Builder
	for line := range strings.SplitSeq(ansi.Strip(s.emulator.Render()), "\n") {
		text.WriteString(strings.TrimRight(line, " \r") + "\n")
	}
	return text.String()
}

func (s *screen) press(keys string) {
	s.user.Helper()
	_, err := s.master.WriteString(keys)
	s.user.Must(err)
}

func (s *screen) resize(columns, rows int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emulator.Resize(columns, rows)
	s.user.Must(pty.Setsize(s.master, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)}))
}

// await returns the text once it is as wanted, or else after half a minute.
func (s *screen) await(isWanted func(text string) bool) (text string, isFound bool) {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if text = s.text(); isWanted(text) {
			return text, true
		}
	}
	return text, false
}

func (s *screen) expect(pattern string) {
	s.user.Helper()
	if text, isFound := s.await(regexp.MustCompile("(?m)" + pattern).MatchString); !isFound {
		s.user.Fatalf("no %q on the screen:\n%s", pattern, text)
	}
}

// expectGolden waits for a pattern, and then for the screen to be as in a file of testdata/golden/screens.
func (s *screen) expectGolden(pattern, name string) {
	s.user.Helper()
	s.expect(pattern)
	if *updateGolden {
		time.Sleep(time.Second)
	}
	age := regexp.MustCompile(`quiet \d+[sm]`)
	var err error
	s.await(func(text string) bool {
		err = matchGolden("screens/"+name+".txt", numberHashes(age.ReplaceAllString(text, "quiet 0s")))
		return err == nil
	})
	s.user.Must(err)
}
