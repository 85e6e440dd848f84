package eol

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzChunksDoNotMatter(f *testing.F) {
	f.Add("a\r\nb\r\r\n\n\r")
	f.Fuzz(func(t *testing.T, text string) {
		lf, _ := io.ReadAll(&ToLF{From: iotest.OneByteReader(strings.NewReader(text))})
		var crlf strings.Builder
		_, _ = io.Copy(&ToCRLF{To: &crlf}, iotest.OneByteReader(strings.NewReader(text)))
		if want := strings.ReplaceAll(text, "\r\n", "\n"); string(lf) != want || crlf.String() != strings.ReplaceAll(want, "\n", "\r\n") {
			t.Fatalf("%q gave %q and %q", text, lf, &crlf)
		}
	})
}
