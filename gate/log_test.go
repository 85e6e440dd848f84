package gate

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestLogKeepsHeadAndTailAndRenames(t *testing.T) {
	path := t.TempDir() + "/log"
	log, err := CreateLog(path, 20, [2]string{"/gate/work", "/me"})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(log, iotest.OneByteReader(strings.NewReader("/gate/work/a.go:1\n"+strings.Repeat("x", 1000)+"\nend /gate")))
	if err, got := log.Close(), Tail(path, 1000); err != nil || got != "/me/a.go:1\ntaskr: 1001 bytes left out\n\nend /gate" {
		t.Fatalf("%q, %v", got, err)
	}
}
