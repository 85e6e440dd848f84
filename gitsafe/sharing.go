package gitsafe

import (
	"io/fs"
	"os"

	"github.com/taskr-dev/taskr/gitsafe/internal/perm"
)

func (r *Repo) sharing() perm.Sharing { return perm.Parse(r.config.Values["core.sharedrepository"]) }

// CreateTemp creates a file in a directory below .git, and that directory if need
// be. As with git's own files, the umask and core.sharedRepository apply to mode.
func (r *Repo) CreateTemp(dir, prefix string, mode fs.FileMode) (*os.File, error) {
	sharing := r.sharing()
	if err := sharing.MkdirAll(dir); err != nil {
		return nil, err
	}
	return sharing.CreateTemp(dir, prefix, mode)
}
