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

// An Expectation is a writer that looks for a line which matches [Gate.Expect]. It
// sees all of a command's output, of which a log may keep only a part.
type Expectation struct {
	mu      sync.Mutex
	pattern *regexp.Regexp
	// line has not ended yet.
	line  []byte
	found bool
}

// NewExpectation is for one run of a gate of a [Plan], which has checked the pattern.
func (g Gate) NewExpectation() *Expectation {
	if g.Expect == "" {
		return &Expectation{found: true}
	}
	return &Expectation{pattern: regexp.MustCompile(g.Expect)}
}

// Write never fails, and is safe for concurrent use.
func (e *Expectation) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for rest := p; !e.found && len(rest) > 0; {
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			e.extendLine(rest)
			break
		}
		e.extendLine(rest[:end])
		e.endLine()
		rest = rest[end+1:]
	}
	return len(p), nil
}

func (e *Expectation) extendLine(text []byte) {
	room := maxExpectedLine - len(e.line)
	e.line = append(e.line, text[:min(len(text), room)]...)
}

func (e *Expectation) endLine() {
	line := e.line
	e.line = e.line[:0]
	if bytes.IndexByte(line, '\x1b') >= 0 {
		line = terminalSequence().ReplaceAll(line, nil)
	}
	e.found = e.found || (len(line) > 0 && e.pattern.Match(line))
}

// Met reports, once the output has ended, whether a line matched. The last one needs no newline.
func (e *Expectation) Met() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.endLine()
	return e.found
}
