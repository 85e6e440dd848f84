package transcript

import "bytes"

// maxLine is the longest line that is decoded, in bytes. It bounds the memory that a stream takes.
const maxLine = 8 << 20

// A lineWriter splits a stream into lines. It never fails.
type lineWriter struct {
	// take gets each line without its end, and must not keep it. Of one
	// that is longer than maxLine it gets the start.
	take    func(line []byte)
	pending []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		part, after, endsLine := bytes.Cut(rest, []byte("\n"))
		room := maxLine - len(w.pending)
		w.pending = append(w.pending, part[:min(len(part), room)]...)
		if endsLine {
			w.endLine()
		}
		rest = after
	}
	return len(p), nil
}

func (w *lineWriter) endLine() {
	w.take(bytes.TrimSuffix(w.pending, []byte("\r")))
	w.pending = w.pending[:0]
}

// flush passes on a last line that has no end.
func (w *lineWriter) flush() {
	if len(w.pending) > 0 {
		w.endLine()
	}
}
