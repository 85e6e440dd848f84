package sandboxgit

import (
	"context"
	"io"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
)

// Format is a way to show a difference.
type Format string

// The formats.
const (
	Patch Format = "--patch"
	Stat  Format = "--stat"
)

// Diff writes the difference between two commits, as git diff does. It reads
// no attributes, so that a task cannot have its changes shown as binary.
func (g *Git) Diff(ctx context.Context, store *gitsafe.Store, from, to gitsafe.Hash, format Format, w io.Writer) error {
	s, err := g.openNew(store, gitsafe.Private{Head: from})
	if err != nil {
		return err
	}
	defer s.close()
	_, err = s.run(ctx, confine.Command{Stdout: w}, "diff", string(format), "--find-renames", from.String(), to.String())
	return err
}
