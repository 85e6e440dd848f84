package ui

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/bits"
	"slices"
	"unicode/utf8"
)

// A lineWriter holds output back until a line is complete, so that other
// output never appears in the middle of it. Close emits what is left.
type lineWriter struct {
	// emit gets one or more lines, each with its newline.
	emit    func(lines []byte) error
	pending []byte
}

func newLineWriter(emit func(lines []byte) error) io.WriteCloser { return &lineWriter{emit: emit} }

func (w *lineWriter) Write(data []byte) (int, error) {
	// A longer line is emitted unfinished, which bounds the memory that is held.
	const longestLine = 64 << 10

	end := bytes.LastIndexByte(data, '\n') + 1
	if end > 0 {
		w.pending = append(w.pending, data[:end]...)
		if err := w.flush(); err != nil {
			return 0, err
		}
	}
	w.pending = append(w.pending, data[end:]...)
	if len(w.pending) > longestLine {
		return len(data), w.Close()
	}
	return len(data), nil
}

func (w *lineWriter) Close() error {
	if len(w.pending) == 0 {
		return nil
	}
	w.pending = append(w.pending, '\n')
	return w.flush()
}

func (w *lineWriter) flush() error {
	lines := w.pending
	w.pending = w.pending[:0]
	return w.emit(lines)
}

// A cleaner indents lines, and cleans them as [CleanOutput] does. All of an agent's
// output passes through one, so each line takes the fastest of three ways that can handle it.
type cleaner struct {
	indent string
	// indentWord is the indent, to be written in one step.
	indentWord uint64
	// steps says how far each byte of a plain line advances the output: a newline also
	// passes the next line's indent. Zero is for a byte that makes its line not plain.
	steps [256]uint8
}

func newCleaner(indent string) *cleaner {
	c := &cleaner{indent: indent}
	if len(indent) > wordSize {
		return c // no line counts as plain
	}
	var padded [wordSize]byte
	copy(padded[:], indent)
	c.indentWord = binary.LittleEndian.Uint64(padded[:])
	for b := ' '; b <= '~'; b++ {
		c.steps[b] = 1
	}
	c.steps['\t'] = 1
	c.steps['\n'] = uint8(1 + len(indent))
	return c
}

// appendLines takes lines that each have their newline.
func (c *cleaner) appendLines(out, lines []byte) []byte {
	// Below this average length, a loop over bytes is faster than a call for each line.
	const shortLine = 16
	areShort := len(lines) < shortLine*bytes.Count(lines, []byte("\n"))
	for len(lines) > 0 {
		if areShort {
			out, lines = c.appendPlainLines(out, lines)
		}
		if len(lines) == 0 {
			break
		}
		out = append(out, c.indent...)
		withLine, rest, ok := appendUsualLine(out, lines)
		if ok {
			out = withLine
		} else {
			var line []byte
			line, rest, _ = bytes.Cut(lines, []byte("\n"))
			out = append(out, CleanOutput(string(line))...)
		}
		out = append(out, '\n')
		lines = rest
	}
	return out
}

// appendPlainLines copies the first lines of text, for as long as they need no
// cleaning. Its speed does not depend on their length, since it has no branch
// for a newline: it writes the indent after every byte, and keeps it only there.
func (c *cleaner) appendPlainLines(out, text []byte) (withLines, rest []byte) {
	room := slices.Grow(out, (len(text)+1)*(1+len(c.indent))+wordSize)
	room = room[:cap(room)]
	end := len(out) + copy(room[len(out):], c.indent)
	copied := 0
	for ; copied < len(text) && c.steps[text[copied]] > 0; copied++ {
		next := room[end : end+1+wordSize]
		next[0] = text[copied]
		binary.LittleEndian.PutUint64(next[1:], c.indentWord)
		end += int(c.steps[text[copied]])
	}
	lineStart := bytes.LastIndexByte(text[:copied], '\n') + 1
	unfinished := len(c.indent) + copied - lineStart
	return room[:end-unfinished], text[lineStart:]
}

// appendUsualLine cleans the first line of text, which must have its newline.
// It fails if that holds more than printable characters, tabs, colours and carriage returns.
func appendUsualLine(out, text []byte) (withLine, rest []byte, ok bool) {
	lineStart := len(out)
	for {
		plain := printableASCII(text)
		out = append(out, text[:plain]...)
		text = text[plain:]

		size := 1
		switch text[0] {
		case '\n':
			return out, text[1:], true
		case '\t':
			out = append(out, '\t')
		case '\r':
			if isRedrawn := text[1] != '\r' && text[1] != '\n'; isRedrawn {
				out = out[:lineStart]
			}
		case '\x1b':
			size = escapeLength(text)
		default:
			size = printableRuneLength(text)
			out = append(out, text[:size]...)
		}
		if size == 0 {
			return nil, nil, false
		}
		text = text[size:]
	}
}

// wordSize is how many bytes are tested and copied at a time.
const wordSize = 8

// printableASCII counts the bytes from ' ' to '~' with which text begins.
func printableASCII(text []byte) int {
	const eachByte = 0x0101010101010101
	n := 0
	for ; n+wordSize <= len(text); n += wordSize {
		word := binary.LittleEndian.Uint64(text[n:])
		// One of the two has the high bit set in the first byte that is out of range, and in none before it.
		below := word - ' '*eachByte
		above := word + (0x7f-'~')*eachByte
		if outside := (below | above) & (0x80 * eachByte); outside != 0 {
			return n + bits.TrailingZeros64(outside)/8
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] <= '~' {
		n++
	}
	return n
}

// escapeLength returns the length of the sequence with which text begins, if
// that is "ESC [", numbers and a letter, as for a colour. Otherwise it returns 0.
func escapeLength(text []byte) int {
	if text[1] != '[' {
		return 0
	}
	end := 2
	for text[end] >= '0' && text[end] <= '?' {
		end++
	}
	if text[end] < '@' || text[end] > '~' {
		return 0
	}
	return end + 1
}

// printableRuneLength returns the length of text's first character, or 0 if that needs escaping.
func printableRuneLength(text []byte) int {
	r, size := utf8.DecodeRune(text)
	if r == utf8.RuneError || controlsTerminal(r) {
		return 0
	}
	return size
}
