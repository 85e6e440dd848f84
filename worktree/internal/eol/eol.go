// Package eol converts line endings by git's rules, on streams.
package eol

import (
	"bytes"
	"io"
)

// Stats is a writer that counts what git counts to tell text from binary.
type Stats struct {
	CRLF, LoneLF              int64
	cr, nul, printable, other int64
	last                      byte
}

func (s *Stats) Write(p []byte) (int, error) {
	for _, c := range p {
		switch {
		case c >= ' ' && c != 0x7f, c == '\t', c == '\b', c == '\f', c == 0x1b:
			s.printable++
		case c == '\n' && s.last == '\r':
			s.CRLF++
		case c == '\n':
			s.LoneLF++
		case c == '\r':
			s.cr++
		case c == 0:
			s.nul++
		default:
			s.other++
		}
		s.last = c
	}
	return len(p), nil
}

// Binary reports whether text=auto leaves the content alone.
func (s *Stats) Binary() bool {
	other := s.other
	if s.last == 0x1a { // DOS's end of file
		other--
	}
	return s.cr > s.CRLF || s.nul > 0 || s.printable>>7 < other
}

// ToCRLF writes each lone LF as CRLF.
type ToCRLF struct {
	To   io.Writer
	last byte
}

func (w *ToCRLF) Write(p []byte) (int, error) {
	out := make([]byte, 0, len(p)+len(p)/16)
	for _, c := range p {
		if c == '\n' && w.last != '\r' {
			out = append(out, '\r')
		}
		out, w.last = append(out, c), c
	}
	_, err := w.To.Write(out)
	return len(p), err
}

// ToLF reads each CRLF as LF.
type ToLF struct {
	From    io.Reader
	pending []byte
	heldCR  bool
	err     error
}

func (r *ToLF) Read(p []byte) (int, error) {
	for len(r.pending) == 0 && r.err == nil {
		chunk := append(make([]byte, 0, 32<<10), '\r')
		var n int
		n, r.err = r.From.Read(chunk[1:cap(chunk)])
		if chunk = chunk[:1+n]; !r.heldCR {
			chunk = chunk[1:]
		}
		if r.heldCR = false; r.err == nil {
			chunk, r.heldCR = bytes.CutSuffix(chunk, []byte("\r"))
		}
		r.pending = bytes.ReplaceAll(chunk, []byte("\r\n"), []byte("\n"))
	}
	if len(r.pending) == 0 {
		return 0, r.err
	}
	n := copy(p, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}
