package worktree

import (
	"cmp"

	"github.com/taskr-dev/taskr/gitsafe"
)

// Arm readies the directory for a confined run.
//
// Deprecated: Use [Dir.PrepareForSandbox] for Arm(true), and
// [Dir.PrepareForSandboxMounts] for Arm(false).
func (d *Dir) Arm(swap bool) (Access, error) {
	if swap {
		return d.PrepareForSandbox()
	}
	return d.PrepareForSandboxMounts()
}

// Disarm makes the directory safe for the user's git.
//
// Deprecated: Use [Dir.RestoreForHost].
func (d *Dir) Disarm(trusted gitsafe.Hash) error {
	return d.RestoreForHost(trusted)
}

// WritePrivate points the sandbox's git directory at p.
//
// Deprecated: Use [Dir.WriteSandboxGit].
func (d *Dir) WritePrivate(p gitsafe.Private) error {
	return d.WriteSandboxGit(p)
}

// SnapshotFaces is a snapshot that includes the files added with `git add -f`.
//
// Deprecated: Use [Dir.SnapshotWithIndexes].
func (d *Dir) SnapshotFaces(tracked, linked, private gitsafe.Hash) (gitsafe.Hash, error) {
	return d.SnapshotWithIndexes(tracked, linked, private)
}

// Arrived returns a digest of the missing objects that have been fetched since.
//
// Deprecated: Use [FetchedSince].
func Arrived(c Config) string {
	return FetchedSince(c)
}

// missingObjectsDir returns MissingObjects, or the deprecated field in its place.
func (c Config) missingObjectsDir() string {
	return cmp.Or(c.MissingObjects, c.Lacking)
}
