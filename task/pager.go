package task

import (
	"context"
	"io"
	"os"

	"github.com/taskr-dev/taskr/task/internal/pager"
)

// PageOptions say what is paged, and where.
type PageOptions struct {
	// Keyboard and Screen are a terminal.
	Keyboard, Screen *os.File
	// IsDiff lets the pager that the user has chosen for git outrank PAGER.
	IsDiff bool
}

// Page shows what write writes in the user's pager, which is confined and has no grants.
// With no pager, or one that cannot run there, the text goes straight to the screen, so it must be fit for that.
func (p *Project) Page(ctx context.Context, o PageOptions, write func(io.Writer) error) error {
	op, err := p.begin()
	if err != nil {
		return err
	}
	shown := pager.Pager{Settings: op.settings, Keyboard: o.Keyboard, Screen: o.Screen, IsDiff: o.IsDiff}
	return shown.Show(ctx, write)
}
