package worktree

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"

	"github.com/taskr-dev/taskr/gitsafe"
)

// lack notes a submodule's commit or an LFS object that a sync had to do without.
func (d *Dir) lack(id string) error {
	if d.missingObjectsDir() == "" {
		return nil
	}
	return errors.Join(os.MkdirAll(d.missingObjectsDir(), 0o700), os.WriteFile(d.missingObjectsDir()+"/"+id, nil, 0o600))
}

// FetchedSince digests those of the objects noted in c.MissingObjects that the repository
// has by now. When that changes, the same tree may give other files.
func FetchedSince(c Config) string {
	entries, _ := os.ReadDir(c.missingObjectsDir())
	var arrived []byte
	for _, entry := range entries {
		var commit gitsafe.Hash
		id, here := entry.Name(), false
		if len(id) == 2*sha256.Size {
			_, err := os.Stat(c.lfsPath(id))
			here = err == nil
		} else if commit.UnmarshalText([]byte(id)) == nil {
			here = c.Store.Has(commit)
		}
		if here {
			arrived = append(arrived, id...)
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(arrived))
}
