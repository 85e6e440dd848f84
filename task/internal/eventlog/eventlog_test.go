package eventlog

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestLogIsBoundedAndAFollowerMissesNothing(t *testing.T) {
	const count = 2000
	path := filepath.Join(t.TempDir(), "log")
	follower := NewReader(path)
	defer follower.Close()
	var seen []Entry
	for i := 1; i <= count; i++ {
		Append(path, Entry{Kind: Message, Attempt: i, Text: strings.Repeat("x", 10*maxText)})
		if i%100 == 0 {
			seen = append(seen, follower.Read()...)
		}
	}
	for i, entry := range seen {
		if entry.Attempt != i+1 || len(entry.Text) != maxText {
			t.Fatalf("entry %d is %+v", i+1, entry)
		}
	}
	late := NewReader(path)
	defer late.Close()
	kept := late.Read()
	if len(seen) != count || len(kept) > 2*maxSize/maxText || kept[len(kept)-1].Attempt != count {
		t.Errorf("the follower saw %d entries, and %d are kept", len(seen), len(kept))
	}
}

func TestWritersShareALog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(path, []byte("damaged\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var writing sync.WaitGroup
	for range 4 {
		writing.Go(func() {
			for range 50 {
				Append(path, Entry{Kind: Phase})
			}
		})
	}
	writing.Wait()
	reader := NewReader(path)
	defer reader.Close()
	if got := len(reader.Read()); got != 200 {
		t.Errorf("got %d entries of 200", got)
	}
}
