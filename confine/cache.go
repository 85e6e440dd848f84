package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/internal/mirror"
	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// Cache starts warm from a directory of the user's, which is never written.
// What the sandbox adds stays with its layout. The placeholder "{{NAME.dir}}"
// becomes the path at which the cache appears.
type Cache struct {
	Name, Source string
	// Link, if set, is a path below Home that leads to the cache.
	Link string
	// Immutable holds doublestar patterns of what the tool never rewrites.
	// Isolation Landlock, which has no overlays, links these and copies the rest.
	Immutable []string
}

func (r *run) addCache(view *fileView, c Cache) error {
	add := r.mirrorCache
	if r.spec.Namespaces {
		add = r.overlayCache
	}
	dir, err := add(view, c)
	if err != nil {
		return err
	}
	r.placeholders.define(c.Name, "dir", dir)
	if c.Link != "" {
		// This fails if a directory is in the way, which is then the task's own, cold cache.
		_ = r.home.symlink(dir, c.Link)
	}
	return nil
}

// mirrorCache gives the private home a writable mirror, whose links lead into the source.
func (r *run) mirrorCache(view *fileView, c Cache) (dir string, err error) {
	dir = r.home.path(filepath.Join(".taskr-caches", c.Name))
	cache := mirror.Cache{Source: c.Source, Immutable: c.Immutable}
	if err := cache.Fill(r.layout.Home, dir, r.layout.State); err != nil {
		return "", err
	}
	view.allow(c.Source, stage.Read)
	return dir, nil
}

// overlayCache mounts an overlay at the source's own path. Another path would
// not do for Go, whose build cache is keyed by the paths of the modules.
func (r *run) overlayCache(view *fileView, c Cache) (dir string, err error) {
	layer, lock, err := lockFreeLayer(r.layout.State, c.Name)
	if err != nil {
		return "", fmt.Errorf("lock a layer of the cache %s: %w", c.Name, err)
	}
	r.onCleanUp(func() {
		// The kernel leaves an unreadable directory in it, which would stop the user's rm and du.
		_ = stage.RemoveAll(layer.work())
		lock.Close()
	})
	if err := layer.prepare(); err != nil {
		return "", fmt.Errorf("prepare a layer of the cache %s: %w", c.Name, err)
	}
	overlay := stage.Mount{Kind: stage.Overlay, Source: c.Source, Target: c.Source, Upper: layer.upper(), Work: layer.work()}
	// Every later layer sees the first, which holds what setup has downloaded.
	if first := nthLayer(r.layout.State, c.Name, 0); layer != first {
		overlay.Middle = append(overlay.Middle, first.upper())
	}
	if r.layout.LowerState != "" {
		lower := nthLayer(r.layout.LowerState, c.Name, 0).upper()
		if _, err := os.Stat(lower); err == nil {
			overlay.Middle = append(overlay.Middle, lower)
		}
	}
	view.mount(overlay)
	view.allow(c.Source, stage.Write)
	return c.Source, nil
}

// A cacheLayer is the directory that receives an overlay's changes. Mounting
// one twice would break the first mount, so concurrent runs each lock their own.
type cacheLayer string

func nthLayer(stateDir, cache string, n int) cacheLayer {
	return cacheLayer(filepath.Join(stateDir, fmt.Sprintf("%s.%d", cache, n)))
}

func (l cacheLayer) upper() string { return filepath.Join(string(l), "upper") }
func (l cacheLayer) work() string  { return filepath.Join(string(l), "work") }

// lockFreeLayer returns the first layer that no other run uses. Closing the file unlocks it.
func lockFreeLayer(stateDir, cache string) (cacheLayer, *os.File, error) {
	for n := 0; ; n++ {
		layer := nthLayer(stateDir, cache, n)
		if err := os.MkdirAll(layer.upper(), 0o700); err != nil {
			return "", nil, err
		}
		lock, err := os.Open(string(layer))
		if err != nil {
			return "", nil, err
		}
		err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) { // a file system without locks is used all the same
			return layer, lock, nil
		}
		lock.Close()
	}
}

// prepare readies a locked layer for mounting. Overlays are mounted volatile,
// so they need an empty work directory, and a crash may have torn their files.
func (l cacheLayer) prepare() error {
	usedBeforeReboot := l.markBoot()
	if usedBeforeReboot {
		if err := emptyDir(l.upper()); err != nil {
			return err
		}
	}
	return emptyDir(l.work())
}

// markBoot creates a directory named after this boot. It reports whether this
// is the layer's first use since the boot, and an earlier use has left traces.
func (l cacheLayer) markBoot() (usedBeforeReboot bool) {
	marker := filepath.Join(string(l), sysctl("kernel/random/boot_id"))
	if err := os.Mkdir(marker, 0o700); err != nil {
		return false
	}
	const entriesWhenNew = 2 // upper and the marker
	return len(readableEntries(string(l))) > entriesWhenNew
}

func emptyDir(dir string) error {
	if err := stage.RemoveAll(dir); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}
