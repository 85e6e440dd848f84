package refs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// In packed-refs, a ref's line is its hash, a space and its name. Other lines
// start with one of these.
const (
	commentMark = '#'
	// A peeled line gives the commit behind the annotated tag on the line before.
	peeledMark = '^'
)

// PackedPath returns the path of packed-refs.
func (s Storage) PackedPath() string { return filepath.Join(s.CommonDir, "packed-refs") }

// ReadPacked returns the text of packed-refs, which is empty if there is no such file.
func (s Storage) ReadPacked() (string, error) {
	data, err := os.ReadFile(s.PackedPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("read the packed refs: %w", err)
	}
	return string(data), nil
}

// eachPacked calls visit for each packed ref whose name starts with prefix.
func (s Storage) eachPacked(prefix string, visit Visitor) error {
	text, err := s.ReadPacked()
	if err != nil {
		return err
	}
	return parsePacked(text, prefix, visit)
}

func parsePacked(text, prefix string, visit Visitor) error {
	for line := range strings.Lines(text) {
		if line[0] == commentMark || line[0] == peeledMark {
			continue
		}
		digits, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if name != "" && !strings.HasPrefix(name, prefix) {
			continue
		}
		id, ok := ParseHash(digits)
		if !ok || name == "" {
			return fmt.Errorf("packed-refs is damaged at %.80q", line)
		}
		visit(plumbing.ReferenceName(name), id)
	}
	return nil
}

// WithoutPacked returns the text of packed-refs without the lines of one ref.
func WithoutPacked(text string, name plumbing.ReferenceName) string {
	ending := fmt.Sprintf(" %s\n", name)
	var kept strings.Builder
	dropping := false
	for line := range strings.Lines(text) {
		// A peeled line shares the fate of the line before.
		if line[0] != peeledMark {
			dropping = strings.HasSuffix(line, ending)
		}
		if !dropping {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
