package layer

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/worktree"
)

// Store is the layers of one repository. It is safe for concurrent use, also beside other processes.
type Store struct {
	Repo statedir.Repo
}

// List returns the layers that were begun under a key, the newest first. They are not open.
func (s Store) List(key string) ([]*Layer, error) {
	paths, err := statedir.Children(s.Repo.SharedLayers())
	if err != nil {
		return nil, fmt.Errorf("list the shared layers: %w", err)
	}
	var layers []*Layer
	for _, path := range paths {
		if !strings.HasPrefix(filepath.Base(path), key) {
			continue
		}
		dir := statedir.LayerDir(path)
		if manifest, err := readManifest(dir); err == nil {
			layers = append(layers, &Layer{Manifest: manifest, Dir: dir})
		}
	}
	slices.SortFunc(layers, func(a, b *Layer) int { return b.Frozen.Compare(a.Frozen) })
	return layers, nil
}

// Open returns the layer with a name, and counts that as a use. It fails if the layer has gone.
func (s Store) Open(name string) (*Layer, error) {
	dir := s.Repo.SharedLayer(name)
	inUse, err := s.Repo.LayerLock(dir).TryShare()
	if err != nil {
		return nil, fmt.Errorf("open a shared layer: %w", err)
	}
	manifest, err := readManifest(dir)
	if err != nil {
		inUse.Release()
		return nil, fmt.Errorf("open a shared layer: %w", err)
	}
	_ = os.Chtimes(string(dir), time.Time{}, time.Now()) // it only decides which layer goes first
	return &Layer{Manifest: manifest, Dir: dir, inUse: inUse}, nil
}

// Begin makes an empty layer. Its name cannot be guessed, and no sandbox can list the layers.
func (s Store) Begin(key string, m Manifest) (*Layer, error) {
	dir := s.Repo.SharedLayer(key + "-" + strings.ToLower(rand.Text()[:16]))
	inUse, err := s.Repo.LayerLock(dir).TryShare()
	if err != nil {
		return nil, fmt.Errorf("begin a shared layer: %w", err)
	}
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		inUse.Release()
		return nil, fmt.Errorf("begin a shared layer: %w", err)
	}
	return &Layer{Manifest: m, Dir: dir, inUse: inUse}, nil
}

// Freeze makes a layer that was begun available. Nothing may write there any more.
func (s Store) Freeze(l *Layer) error {
	if l.Failure != "" {
		if err := s.Repo.Trash().Discard(l.Dir.Gates().Contents()...); err != nil {
			return err
		}
	}
	// After a power failure the stat cache finds a torn file of the tree, but nothing would find torn output.
	if l.Kind != Checkout && l.Failure == "" {
		if err := syncFileSystem(string(l.Dir)); err != nil {
			return fmt.Errorf("write a shared layer to disk: %w", err)
		}
	}
	l.Version = formatVersion
	l.Bytes = worktree.Size(string(l.Dir))
	l.Frozen = time.Now()
	data, err := json.Marshal(l.Manifest)
	if err != nil {
		return err
	}
	return statedir.WriteFile(l.Dir.Manifest(), data, 0o600)
}

func syncFileSystem(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Syncfs(int(file.Fd()))
}

// Abandon closes and removes a layer that was begun. What it cannot remove goes with the next [Store.Trim].
func (s Store) Abandon(l *Layer) {
	_ = s.Repo.Trash().Discard(string(l.Dir))
	l.Close()
}

// An Entry is a layer's directory, whole or not.
type Entry struct {
	Dir statedir.LayerDir
	// Manifest is zero unless IsWhole.
	Manifest Manifest
	IsWhole  bool
	LastUsed time.Time
}

// Entries returns all that the store holds, the least recently used first.
func (s Store) Entries() ([]Entry, error) {
	paths, err := statedir.Children(s.Repo.SharedLayers())
	if err != nil {
		return nil, fmt.Errorf("list the shared layers: %w", err)
	}
	var entries []Entry
	for _, path := range paths {
		info, err := os.Lstat(path)
		if err != nil {
			continue // it was removed meanwhile
		}
		entry := Entry{Dir: statedir.LayerDir(path), LastUsed: info.ModTime()}
		if manifest, err := readManifest(entry.Dir); err == nil {
			entry.Manifest = manifest
			entry.IsWhole = true
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return a.LastUsed.Compare(b.LastUsed) })
	return entries, nil
}

// Trim removes what killed builds have left, and then the least recently used
// layers until the rest take at most limit bytes. It spares those in use.
func (s Store) Trim(limit int64) error {
	entries, err := s.Entries()
	if err != nil {
		return err
	}
	var total int64
	for _, entry := range entries {
		total += entry.Manifest.Bytes
	}
	for _, entry := range entries {
		if entry.IsWhole && total <= limit {
			continue
		}
		err := s.remove(entry)
		if errors.Is(err, lock.ErrHeld) {
			continue
		}
		if err != nil {
			return err
		}
		total -= entry.Manifest.Bytes
	}
	return nil
}

func (s Store) remove(entry Entry) error {
	held, err := s.Repo.LayerLock(entry.Dir).Try()
	if err != nil {
		return err
	}
	defer held.Release()
	if !entry.IsWhole {
		if _, err := readManifest(entry.Dir); err == nil {
			return nil // its build has just ended
		}
	}
	return s.Repo.Trash().Discard(entry.Dir.Contents()...)
}
