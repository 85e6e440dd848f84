package worktree

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"

	"github.com/taskr-dev/taskr/gitsafe"
)

// noteMissing records a submodule's commit or an LFS object that a sync needed
// and the repository did not have. The note is an empty file named by the id.
func (d *Dir) noteMissing(id string) error {
	notes := d.missingObjectsDir()
	if notes == "" {
		return nil
	}
	if err := os.MkdirAll(notes, 0o700); err != nil {
		return fmt.Errorf("note a missing object: %w", err)
	}
	if err := os.WriteFile(filepath.Join(notes, id), nil, 0o600); err != nil {
		return fmt.Errorf("note a missing object: %w", err)
	}
	return nil
}

// FetchedSince returns a digest of the objects that were missing at a sync, as
// noted in c.MissingObjects, and that the repository has by now. When the digest
// changes, a checkout of the same tree may give other files than before.
func FetchedSince(c Config) string {
	// The directory does not exist until an object has been missing.
	notes, _ := os.ReadDir(c.missingObjectsDir())
	sum := sha256.New()
	for _, note := range notes {
		if c.hasObject(note.Name()) {
			sum.Write([]byte(note.Name()))
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// hasObject takes the id of an LFS object or of a commit, which differ in length.
func (c Config) hasObject(id string) bool {
	if len(id) == lfsIDLength {
		_, found := c.findLFSObject(id)
		return found
	}
	var commit gitsafe.Hash
	if err := commit.UnmarshalText([]byte(id)); err != nil {
		return false
	}
	return c.Store.Has(commit)
}
