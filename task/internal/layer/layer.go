// Package layer stores the shared layers of a repository. A layer is a gate
// checkout that was filled once and is never written again. Other gate
// checkouts lie over it, and tasks' worktrees get copies of its output.
//
// A layer counts from the moment that its manifest exists, which is written last
// and removed first. Whoever builds or uses one shares its lock, and removal needs that alone.
package layer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/filetree"
	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// Kind says what a layer holds beside the files of its tree.
type Kind string

// The kinds. They are stored, and shown by `taskr gc`.
const (
	Checkout Kind = "checkout" // nothing
	Setup    Kind = "setup"    // the output of shared setups
	Build    Kind = "build"    // that of setups and of their warm commands
)

const formatVersion = 1

// Manifest describes a layer.
type Manifest struct {
	Version int  `json:"version"`
	Kind    Kind `json:"kind"`
	// Commit is the one whose files it has, and Tree that commit's.
	Commit gitsafe.Hash `json:"commit"`
	Tree   gitsafe.Hash `json:"tree"`
	// Setups holds, by name, the key of each setup whose output it has.
	Setups map[string]string `json:"setups,omitempty"`
	// Output lists its ignored files and directories.
	Output []string `json:"output,omitempty"`
	// BuiltAt is the layer's own path if commands saw that, and Mentions are the text files that hold it.
	BuiltAt  string   `json:"built_at,omitempty"`
	Mentions []string `json:"mentions,omitempty"`

	Bytes  int64     `json:"bytes"`
	Frozen time.Time `json:"frozen"`

	// Failure says why it could not be built. Such a layer has only logs, and spares others the attempt.
	Failure string `json:"failure,omitempty"`
	// IsLasting is set if later commits would meet that failure too.
	IsLasting bool `json:"lasting,omitempty"`
}

// Layer is one layer. One that was opened or begun cannot be removed until it is closed.
type Layer struct {
	Manifest
	Dir statedir.LayerDir

	inUse *lock.Held
}

// Close may be called on nil.
func (l *Layer) Close() {
	if l != nil && l.inUse != nil {
		l.inUse.Release()
	}
}

func readManifest(dir statedir.LayerDir) (Manifest, error) {
	var m Manifest
	data, err := os.ReadFile(dir.Manifest())
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return m, fmt.Errorf("read %s: %w", dir.Manifest(), err)
	}
	if m.Version != formatVersion {
		return m, fmt.Errorf("read %s: it has version %d", dir.Manifest(), m.Version)
	}
	return m, nil
}

// NotePaths prepares a layer whose commands saw its real path for being copied
// elsewhere. If some file could not follow that move, it returns that file.
func (l *Layer) NotePaths() (unmovable string, err error) {
	mentions, err := filetree.FindMentions(string(l.Dir), l.copiedPaths())
	if err != nil {
		return "", fmt.Errorf("search the output for absolute paths: %w", err)
	}
	l.BuiltAt = string(l.Dir)
	l.Mentions = mentions.Texts
	return mentions.Binary, nil
}

// relative has the places of a sandbox as paths from its directory.
const relative = statedir.Sandbox("")

func (l *Layer) copiedPaths() []string {
	paths := []string{relative.Home()}
	for _, path := range l.Output {
		paths = append(paths, filepath.Join(relative.Work(), path))
	}
	return paths
}

// CopyTo gives a sandbox copies of the layer's output and home, or else none
// of them. Files are that sandbox's, just synced. It must have no home yet.
func (l *Layer) CopyTo(places statedir.Sandbox, files *worktree.Dir) error {
	incoming := places.Incoming()
	if err := worktree.RemoveAll(string(incoming)); err != nil {
		return err
	}
	defer worktree.RemoveAll(string(incoming)) //nolint:errcheck // it goes with the sandbox
	move := filetree.Move{From: l.BuiltAt, To: string(places)}
	if err := l.copy(string(incoming), l.copiedPaths(), move); err != nil {
		return err
	}
	for _, name := range l.Mentions {
		if err := move.Rewrite(filepath.Join(string(incoming), name)); err != nil {
			return err
		}
	}
	own := l.Dir.Gates().Sandbox()
	original := worktree.Open(worktree.Config{Repo: files.Repo, Path: own.Work(), Meta: own.Meta()})
	if err := files.Inherit(original, incoming.Work(), l.Output); err != nil {
		return err
	}
	return os.Rename(incoming.Home(), places.Home())
}

// CopyCachesTo gives a sandbox that has run nothing copies of what the layer's commands added to the user's caches.
func (l *Layer) CopyCachesTo(places statedir.Sandbox) error {
	return l.copy(string(places), []string{relative.Layers()}, filetree.Move{})
}

// copy withdraws a layer that has changed. Under isolation landlock, confined code can set the time of any file.
func (l *Layer) copy(to string, paths []string, move filetree.Move) error {
	copier := filetree.Copier{Frozen: l.Frozen, Move: move}
	err := copier.Copy(string(l.Dir), to, paths)
	if errors.Is(err, filetree.ErrChanged) {
		return errors.Join(err, withdraw(l.Dir))
	}
	return err
}

func withdraw(dir statedir.LayerDir) error {
	if err := os.Remove(dir.Manifest()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("withdraw a shared layer: %w", err)
	}
	return nil
}
