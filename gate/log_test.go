package gate

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestLogRenamesAcrossWrites(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	log, err := CreateLog(path, 0, [2]string{"/gate/work", "/me"})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(log, iotest.OneByteReader(strings.NewReader("/gate/work/a.go:1\nend /gate")))
	if err, got := log.Close(), Tail(path, 1000); err != nil || got != "/me/a.go:1\nend /gate" {
		t.Fatalf("%q, %v", got, err)
	}
}

func TestLogHoldsItsHeadAndTailAfterEveryWrite(t *testing.T) {
	const limit, head, tail = 400, 50, 150
	path := filepath.Join(t.TempDir(), "log")
	log, err := CreateLog(path, limit, [2]string{})
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	var output string
	for i := range 200 {
		text := strings.Repeat(fmt.Sprintln(i), 1+i*i%150)
		output += text
		_, _ = io.WriteString(log, text)

		got := Tail(path, 10*limit)
		want := output
		if len(output) > limit {
			_, kept, _ := strings.Cut(got, fmt.Sprintln("after the first", head))
			leftOut := len(output) - head - max(len(kept), tail)
			want = output[:head] + fmt.Sprintf(leftOutFormat, leftOut, head) + output[head+leftOut:]
		}
		if got != want || len(got) > limit {
			t.Fatalf("after %d bytes the log is %q, want %q", len(output), got, want)
		}
	}
	if files, err := os.ReadDir(filepath.Dir(path)); err != nil || len(files) != 1 {
		t.Errorf("the directory holds %v, %v", files, err)
	}
}
