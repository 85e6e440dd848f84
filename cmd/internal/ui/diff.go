package ui

import (
	"io"
	"regexp"
	"strings"
	"sync"
)

// binaryData matches the lines that follow "GIT binary patch". No line of a text file's patch does.
var binaryData = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^((literal|delta) [0-9]+|[A-Za-z][!-~]{5,65}|)$`)
})

// DiffLines makes a patch fit to be read, line by line.
type DiffLines struct{ inBinary bool }

// Next returns a line with its control characters spelled out, and its [Colour], if it has one.
// The encoded bytes of binary files are not to be shown.
func (d *DiffLines) Next(line string) (text, colour string, isShown bool) {
	line = strings.TrimSuffix(line, "\n")
	if d.inBinary && binaryData().MatchString(line) {
		return "", "", false
	}
	d.inBinary = line == "GIT binary patch"
	var t tone
	switch {
	case strings.HasPrefix(line, "+"):
		t = good
	case strings.HasPrefix(line, "-"):
		t = bad
	case strings.HasPrefix(line, "@"):
		t = busy
	case strings.HasPrefix(line, "d"): // "diff --git" and "deleted file"
		t = warn
	}
	return Escape(line), string(t), true
}

// DiffWriter returns a writer that shows a patch as [DiffLines] does.
func (s *Stream) DiffWriter() io.WriteCloser {
	var patch DiffLines
	return newLineWriter(func(lines []byte) error {
		var shown strings.Builder
		for line := range strings.Lines(string(lines)) {
			if text, colour, isShown := patch.Next(line); isShown {
				shown.WriteString(s.paint(tone(colour), text) + "\n")
			}
		}
		err := s.writeLines([]byte(shown.String()))
		if s.pager == nil {
			return nil // see write
		}
		return err
	})
}
