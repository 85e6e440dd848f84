package gate

import (
	"bytes"
	"regexp"
	"sync"
)

// maxExpectedLine is how much of each line of output is matched.
const maxExpectedLine = 64 << 10

// terminalSequence matches the sequences with which tools colour their output.
var terminalSequence = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\([A-Z])`)
})

// A lineSearch is a writer that looks for a line which matches a pattern. It
// sees all of a command's output, of which a log may keep only a part.
type lineSearch struct {
	pattern *regexp.Regexp
	// line has not ended yet.
	line  []byte
	found bool
}

func (s *lineSearch) Write(p []byte) (int, error) {
	for rest := p; !s.found && len(rest) > 0; {
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			s.extendLine(rest)
			break
		}
		s.extendLine(rest[:end])
		s.endLine()
		rest = rest[end+1:]
	}
	return len(p), nil
}

func (s *lineSearch) extendLine(text []byte) {
	room := maxExpectedLine - len(s.line)
	s.line = append(s.line, text[:min(len(text), room)]...)
}

func (s *lineSearch) endLine() {
	line := s.line
	s.line = s.line[:0]
	if bytes.IndexByte(line, '\x1b') >= 0 {
		line = terminalSequence().ReplaceAll(line, nil)
	}
	s.found = s.found || (len(line) > 0 && s.pattern.Match(line))
}

// finish reports whether a line matched. The last one needs no newline.
func (s *lineSearch) finish() bool {
	s.endLine()
	return s.found
}
