package ui

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestLineWriterEmitsWholeLines(t *testing.T) {
	var emitted []string
	w := newLineWriter(func(lines []byte) error {
		emitted = append(emitted, string(lines))
		return nil
	})
	endless := strings.Repeat("x", 100<<10)
	for _, piece := range []string{"on", "e\ntwo\n\n" + endless, "thr", "ee"} {
		if _, err := w.Write([]byte(piece)); err != nil {
			t.Fatal(err)
		}
	}
	w.Close()
	if want := []string{"one\ntwo\n\n", endless + "\n", "three\n"}; !slices.Equal(emitted, want) {
		t.Fatalf("got %.20q, want %.20q", emitted, want)
	}
}

func checkCleanLines(t *testing.T, text string) {
	var want string
	for line := range strings.SplitSeq(text, "\n") {
		want += "  " + CleanOutput(line) + "\n"
	}
	if got := string(newCleaner("  ").appendLines(nil, []byte(text+"\n"))); got != want {
		t.Fatalf("%q is shown as %q, want %q", text, got, want)
	}
}

func TestUsualLinesAreCleanedLikeAnyOther(t *testing.T) {
	for b := range 256 {
		for position := range 9 {
			checkCleanLines(t, strings.Repeat("~", position)+string([]byte{byte(b)})+" and more text")
		}
	}
	pieces := []string{"a", "plain text ~", "\n", "\r", "\t", "\x1b", "[", "1;31", "?", "m", "\x1b[0m", "\x1b]0;", "\a", "é", "✓", "\u009b", "\u202e", "\xff", "\xe2"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var text string
		for range random.IntN(10) {
			text += pieces[random.IntN(len(pieces))]
		}
		checkCleanLines(t, text)
	}
}

func FuzzCleanLines(f *testing.F) {
	f.Add("\x1b[32m✓\x1b[0m ok\r\n10%\r20%\n")
	f.Fuzz(checkCleanLines)
}
