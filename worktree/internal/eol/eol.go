// Package eol converts line endings by git's rules, on streams.
package eol

import (
	"bytes"
	"io"
)

const (
	dosEndOfFile = 0x1a
	escape       = 0x1b
	del          = 0x7f

	// printablePerControl is how many printable bytes git wants for each control character of a text.
	printablePerControl = 128

	chunkSize = 32 << 10
)

// Stats is a writer that counts what git counts to tell text from binary.
type Stats struct {
	// CRLF counts the line endings of that form.
	CRLF int64

	cr, nul, printable, control int64
	last                        byte
}

func (s *Stats) Write(p []byte) (int, error) {
	for _, c := range p {
		switch {
		case c >= ' ' && c != del, c == '\t', c == '\b', c == '\f', c == escape:
			s.printable++
		case c == '\n':
			if s.last == '\r' {
				s.CRLF++
			}
		case c == '\r':
			s.cr++
		case c == 0:
			s.nul++
		default:
			s.control++
		}
		s.last = c
	}
	return len(p), nil
}

// Binary reports whether text=auto leaves the content alone.
func (s *Stats) Binary() bool {
	control := s.control
	if s.last == dosEndOfFile {
		control--
	}
	hasLoneCR := s.cr > s.CRLF
	return hasLoneCR || s.nul > 0 || s.printable/printablePerControl < control
}

// ToCRLF is a writer that turns each lone LF into CRLF.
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
		out = append(out, c)
		w.last = c
	}
	_, err := w.To.Write(out)
	return len(p), err
}

// ToLF is a reader that turns each CRLF into LF.
type ToLF struct {
	From io.Reader
	// converted has not been returned yet.
	converted []byte
	// heldCR is set if the last chunk ended in a CR, whose LF may begin the next one.
	heldCR bool
	// err ended the input. It is returned once converted is used up.
	err error
}

func (r *ToLF) Read(p []byte) (int, error) {
	for len(r.converted) == 0 && r.err == nil {
		r.convertChunk()
	}
	if len(r.converted) == 0 {
		return 0, r.err
	}
	n := copy(p, r.converted)
	r.converted = r.converted[n:]
	return n, nil
}

func (r *ToLF) convertChunk() {
	buffer := make([]byte, chunkSize)
	start := 0
	if r.heldCR {
		buffer[0] = '\r'
		start = 1
	}
	n, err := r.From.Read(buffer[start:])
	chunk := buffer[:start+n]
	r.err = err
	r.heldCR = false
	if err == nil {
		chunk, r.heldCR = bytes.CutSuffix(chunk, []byte("\r"))
	}
	r.converted = bytes.ReplaceAll(chunk, []byte("\r\n"), []byte("\n"))
}
