// Package failures finds the failing tests in the output of common test runners.
package failures

import (
	"bufio"
	"io"
	"regexp"
	"strings"
)

// The limits keep a log of any size from filling the memory.
const (
	maxFailures   = 1000
	maxDetails    = 200
	maxLineLength = 400
)

// Failure is one failing test, or one error that kept tests from running.
type Failure struct {
	// Title is the line that names it.
	Title string
	// Details are the lines that say what went wrong.
	Details []string
	// endsWithCause says that the last details matter most. Otherwise the first do.
	endsWithCause bool
}

// Lines returns the title and the details that matter most, n lines in all at most.
func (f Failure) Lines(n int) []string {
	kept := min(n-1, len(f.Details))
	details := f.Details[:kept]
	if f.endsWithCause {
		details = f.Details[len(f.Details)-kept:]
	}
	return append([]string{f.Title}, details...)
}

func (f *Failure) add(detail string) {
	switch {
	case len(f.Details) < maxDetails:
		f.Details = append(f.Details, detail)
	case f.endsWithCause:
		f.Details = append(f.Details[1:], detail)
	}
}

// Find returns the failures in a log, in order. One that is printed twice is listed once.
func Find(log io.Reader) []Failure {
	s := scanner{formats: formats(), goOutput: map[string]*Failure{}, seen: map[string]bool{}}
	colours := regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)
	reader := bufio.NewReader(log)
	for {
		line, err := reader.ReadString('\n')
		if strings.Contains(line, "\x1b") {
			line = colours.ReplaceAllString(line, "")
		}
		if len(line) > maxLineLength {
			line = strings.ToValidUTF8(line[:maxLineLength], "") + "…"
		}
		if line = strings.TrimRight(line, " \r\n"); line != "" {
			s.take(line)
		}
		if err != nil || len(s.found) == maxFailures {
			s.finish()
			return s.found
		}
	}
}

type scanner struct {
	formats []format
	found   []Failure
	seen    map[string]bool

	// current is the failure whose details are being read, if any, in that format.
	current *Failure
	format  format

	// go test -v prints a test's messages before it says how the test ended.
	goOutput  map[string]*Failure // by the test's name
	goRunning *Failure
}

func (s *scanner) take(line string) {
	for _, f := range s.formats {
		if f.starts(line) {
			s.finish()
			s.current = &Failure{Title: line, endsWithCause: f.endsWithCause}
			s.format = f
			s.addGoOutput()
			return
		}
	}
	if s.current != nil && s.format.end.MatchString(line) {
		s.finish()
	}
	switch {
	case s.current == nil:
		s.noteGoOutput(line)
	case s.format.cause != "" && strings.Contains(line, s.format.cause):
		s.current.Details = []string{line}
	case s.format.detail == nil || s.format.detail.MatchString(line):
		s.current.add(line)
	}
}

func (s *scanner) finish() {
	if s.current == nil {
		return
	}
	text := strings.Join(s.current.Lines(maxDetails), "\n")
	if !s.seen[text] {
		s.seen[text] = true
		s.found = append(s.found, *s.current)
	}
	s.current = nil
}

func (s *scanner) noteGoOutput(line string) {
	switch text := strings.TrimSpace(line); {
	case strings.HasPrefix(line, "=== "):
		name := line[strings.LastIndexByte(line, ' ')+1:]
		if s.goOutput[name] == nil {
			s.goOutput[name] = &Failure{endsWithCause: true}
		}
		s.goRunning = s.goOutput[name]
	case strings.HasPrefix(text, "--- "):
		delete(s.goOutput, goTestName(text))
		s.goRunning = nil
	case s.goRunning != nil && strings.HasPrefix(line, "    "):
		s.goRunning.add(line)
	}
}

func (s *scanner) addGoOutput() {
	name := goTestName(s.current.Title)
	if output := s.goOutput[name]; output != nil {
		s.current.Details = output.Details
		delete(s.goOutput, name)
	}
}

// goTestName takes a line such as "--- FAIL: TestName (0.00s)".
func goTestName(line string) string {
	_, rest, _ := strings.Cut(line, ": ")
	name, _, _ := strings.Cut(rest, " ")
	return name
}
