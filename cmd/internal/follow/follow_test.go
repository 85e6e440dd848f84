package follow

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gate"
)

// A session is a log with a limit of 1,000 bytes, and somebody who follows it.
type session struct {
	t      *testing.T
	path   string
	writer *gate.Log
	reader *Log
}

func newSession(t *testing.T) *session {
	s := &session{t: t, path: filepath.Join(t.TempDir(), "log")}
	s.reader = New(s.path)
	t.Cleanup(s.reader.Close)
	s.beginAttempt()
	return s
}

func (s *session) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *session) beginAttempt() {
	log, err := gate.CreateLog(s.path, 1000, [2]string{})
	s.must(err)
	s.t.Cleanup(func() { s.must(log.Close()) })
	s.writer = log
}

// write logs each piece, and then returns what the follower gets.
func (s *session) write(pieces ...string) string {
	for _, piece := range pieces {
		_, err := io.WriteString(s.writer, piece)
		s.must(err)
	}
	var got strings.Builder
	s.must(s.reader.CopyNew(&got))
	return got.String()
}

func TestAFollowerThatKeepsUpGetsEachLineOnce(t *testing.T) {
	s := newSession(t)
	s.write("the output quotes\ntaskr: 9 bytes left out after the first 5\n")
	for i := range 500 {
		line := fmt.Sprintln("line", i)
		if got := s.write(line, line); got != line+line {
			t.Fatalf("got %q, want %q twice", got, line)
		}
	}
}

func TestAFollowerThatFallsBehindIsToldHowFar(t *testing.T) {
	s := newSession(t)
	s.write("first\n")
	a, b := strings.Repeat("a", 2000), strings.Repeat("b", 2000)
	want := a + "\ntaskr: 1625 bytes left out\n" + b[:375] + "last\n"
	if got := s.write(a, b, "last\n"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheNextAttemptIsReadFromItsStart(t *testing.T) {
	s := newSession(t)
	s.write("one\n")
	s.must(os.Rename(s.path, s.path+".1"))
	s.beginAttempt()
	if got := s.write("two\n", strings.Repeat("x", 2000)); !strings.HasPrefix(got, "two\n") {
		t.Errorf("got %q", got)
	}
	s.beginAttempt()
	if got := s.write("three\n"); got != "three\n" {
		t.Errorf("got %q", got)
	}
}
