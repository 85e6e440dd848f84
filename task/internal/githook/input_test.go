package githook

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

func TestInputStaysInThePipe(t *testing.T) {
	r := gittest.New(t)
	repo, err := gitsafe.Discover(r.Dir, r.Env)
	r.Must(err)
	reader, writer, err := os.Pipe()
	r.Must(err)
	defer reader.Close()
	list := strings.Repeat("more lines than a pipe holds at first\n", 5000)
	go func() {
		defer writer.Close()
		_, _ = writer.WriteString(list) // a short write shows below
	}()

	first, _, err := readShared(repo, reader)
	r.Must(err)
	second, err := io.ReadAll(reader)
	r.Must(err)
	if string(first) != list || string(second) != list {
		t.Fatalf("read %d bytes and then %d, of %d", len(first), len(second), len(list))
	}
}
