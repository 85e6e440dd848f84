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

// appendCleanLines appends each line, indented, as [cleanOutput] would give it.
// All of an agent's output passes through here, so each line takes the fastest of three ways.
func appendCleanLines(out, lines []byte, indent string) []byte {
	for len(lines) > 0 {
		out, lines = appendPlainLines(out, lines, indent)
		if len(lines) == 0 {
			break
		}
		out = append(out, indent...)
		withLine, rest, ok := appendUsualLine(out, lines)
		if !ok {
			var line []byte
			line, rest, _ = bytes.Cut(lines, []byte("\n"))
			withLine = append(out, cleanOutput(string(line))...)
		}
		out = append(withLine, '\n')
		lines = rest
	}
	return out
}

// appendPlainLines copies the first lines of text, for as long as they are printable ASCII.
// It writes whole words and then steps back, which for short lines is much faster than append.
func appendPlainLines(out, text []byte, indent string) (withLines, rest []byte) {
	if len(indent) > wordSize {
		return out, text
	}
	var padded [wordSize]byte
	copy(padded[:], indent)
	indentWord := binary.LittleEndian.Uint64(padded[:])

	room := slices.Grow(out, len(text)*(1+len(indent))+2*wordSize)
	room = room[:cap(room)]
	lineFrom, lineTo := 0, len(out) // where the current line begins in text and in room
	binary.LittleEndian.PutUint64(room[lineTo:], indentWord)
	for from, to := 0, lineTo+len(indent); from+wordSize <= len(text); {
		word := binary.LittleEndian.Uint64(text[from:])
		binary.LittleEndian.PutUint64(room[to:], word)
		count := printableInWord(word)
		if count == wordSize {
			from += wordSize
			to += wordSize
			continue
		}
		if text[from+count] != '\n' {
			break
		}
		lineFrom = from + count + 1
		lineTo = to + count + 1
		binary.LittleEndian.PutUint64(room[lineTo:], indentWord)
		from = lineFrom
		to = lineTo + len(indent)
	}
	return room[:lineTo], text[lineFrom:]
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

// printableInWord counts the bytes from ' ' to '~' with which a little-endian word begins.
func printableInWord(word uint64) int {
	const eachByte = 0x0101010101010101
	// One of the two has the high bit set in the first byte that is out of range, and in none before it.
	below := word - ' '*eachByte
	above := word + (0x7f-'~')*eachByte
	return bits.TrailingZeros64((below|above)&(0x80*eachByte)) / 8
}

// printableASCII counts the bytes from ' ' to '~' with which text begins.
func printableASCII(text []byte) int {
	n := 0
	for ; n+wordSize <= len(text); n += wordSize {
		if count := printableInWord(binary.LittleEndian.Uint64(text[n:])); count < wordSize {
			return n + count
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
