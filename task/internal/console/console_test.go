package console

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func open(t *testing.T) (*Console, string) {
	socket := filepath.Join(t.TempDir(), "terminal")
	c, err := Open(socket, false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c, socket
}

func TestFrameHoldsOnlyTextAndColours(t *testing.T) {
	pieces := []string{
		"\x1b", "\x1b[", "\x1b]", "\x1b]52;c;?", "\x1b]8;;x", "\x1bP", "\x1b\\", "\x1b(0", "\x1b#8", "\a", "\r", "\n", "\t", "\b", "\x9b", "\u009d", "\u202e",
		"?", ";", ":", "1", "38", "1049", "99999999999", "m", "h", "l", "b", "r", "L", "M", "@", "P", "X", "S", "c", "n", "x", "語", "\u0301",
	}
	colours := regexp.MustCompile(`\x1b\[[0-9;:]*m`)
	isUnsafe := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	c, _ := open(t)
	generator := rapid.SliceOfN(rapid.SampledFrom(pieces), 20, 60)
	for seed := range 100 {
		output := strings.Join(generator.Example(seed), "")
		fmt.Fprint(c, output)
		frame, _ := c.frame(seed % 3)
		for _, line := range frame.Lines {
			if text := colours.ReplaceAllString(line, ""); !utf8.ValidString(text) || strings.ContainsFunc(text, isUnsafe) {
				t.Fatalf("after %q, a line is %q", output, line)
			}
		}
	}
}

func TestClientScrollsAndResizes(t *testing.T) {
	c, socket := open(t)
	for i := range 100 {
		fmt.Fprintf(c, "line %d\r\n", i)
	}
	client, err := Dial(socket)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	awaitTop := func(requestErr error, want string) Frame {
		for requestErr == nil {
			var frame Frame
			if frame, requestErr = client.Next(); requestErr == nil && frame.Lines[0] == want {
				return frame
			}
		}
		t.Fatal(requestErr)
		return Frame{}
	}
	awaitTop(nil, "line 77")
	awaitTop(client.Scroll(10), "line 67")
	awaitTop(client.Scroll(1000), "line 0")
	awaitTop(client.Scroll(-1000), "line 77")
	if small := awaitTop(client.Resize(20, 3), "line 98"); !slices.Equal(small.Lines, []string{"line 98", "line 99", ""}) {
		t.Errorf("a smaller screen has %q", small.Lines)
	}
}

func TestTitleIsNotPrinted(t *testing.T) {
	c, _ := open(t)
	fmt.Fprint(c, "a\x1b]0;✳ Title\ab")
	if got := c.LinesUpToCursor(1); !slices.Equal(got, []string{"ab"}) {
		t.Errorf("the screen has %q", got)
	}
}
