package confine

import (
	"io"
	"regexp"
	"strings"
	"sync"
)

// A sequenceFilter passes a pty's output on without the control strings that
// reach beyond the screen: to the clipboard, to files, or through tmux to the terminal behind it.
//
// Terminals differ in how they read a malformed sequence. So no ESC gets
// through unless it is known what follows it, and no 8-bit control does at all.
type sequenceFilter struct {
	to    io.Writer
	state filterState
	// text is what the control string that is being read has so far, from the byte after its ESC.
	text []byte
	out  []byte
}

type filterState int

const (
	inText filterState = iota
	afterEscape
	afterLeadByte // of the UTF-8 for the 8-bit controls
	inString
)

const (
	bell       = 0x07
	cancel     = 0x18
	substitute = 0x1a
	escape     = 0x1b
	leadByte   = 0xc2

	// stringIntroducers begin OSC, DCS, SOS, PM and APC after an ESC, and a title in screen and tmux.
	stringIntroducers = "]PX^_k"
	longestString     = 4 << 10
)

// harmlessString matches titles, links, notifications, marks of prompts, and questions about colours.
var harmlessString = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\](([0-2]|8|9|133|777);[^\p{Cc}\x{FFFD}]*|(1[0-2]|4;\d+);\?)$`)
})

func (f *sequenceFilter) Write(p []byte) (int, error) {
	f.out = f.out[:0]
	for _, b := range p {
		f.take(b)
	}
	if _, err := f.to.Write(f.out); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *sequenceFilter) take(b byte) {
	switch f.state {
	case inText:
		f.takeText(b)
	case afterEscape:
		f.takeAfterEscape(b)
	case afterLeadByte:
		f.state = inText
		switch {
		case b >= 0xa0 && b <= 0xbf:
			f.out = append(f.out, leadByte, b)
		case b < 0x80 || b > 0xbf:
			f.takeText(b)
		}
	case inString:
		f.takeInString(b)
	}
}

func (f *sequenceFilter) takeText(b byte) {
	switch b {
	case escape:
		f.state = afterEscape
	case leadByte:
		f.state = afterLeadByte
	default:
		f.out = append(f.out, b)
	}
}

func (f *sequenceFilter) takeAfterEscape(b byte) {
	f.state = inText
	switch {
	case strings.IndexByte(stringIntroducers, b) >= 0:
		f.state = inString
		f.text = append(f.text[:0], b)
	case b == '\\': // it ends a string, which has been dealt with
	case b == '%': // it would switch to an encoding in which single bytes are controls
	case b >= ' ' && b <= '~':
		f.out = append(f.out, escape, b)
	default:
		f.takeText(b)
	}
}

func (f *sequenceFilter) takeInString(b byte) {
	switch b {
	case bell:
		f.endString("\a")
		f.state = inText
	case escape:
		f.endString("\x1b\\")
		f.state = afterEscape
	case cancel, substitute:
		f.state = inText
	default:
		if len(f.text) <= longestString {
			f.text = append(f.text, b)
		}
	}
}

func (f *sequenceFilter) endString(terminator string) {
	if len(f.text) <= longestString && harmlessString().Match(f.text) {
		f.out = append(f.out, escape)
		f.out = append(f.out, f.text...)
		f.out = append(f.out, terminator...)
	}
}
