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
// What the sandbox adds stays with its layout. In the layout's Env, "{{NAME.dir}}"
// becomes the place where the cache appears.
type Cache struct {
	Name, Source string
	// Link, if set, is a path below Home that leads to the cache.
	Link string
	// Immutable holds doublestar patterns of what the tool never rewrites.
	// Isolation Landlock, which has no overlays, links these and copies the rest.
	Immutable []string
}

func (r *run) addCaches() error {
	for _, c := range r.layout.Caches {
		// Go's build cache is keyed by the modules' paths, so an overlay takes its source's place.
		place := c.Source
		if r.spec.Namespaces {
			mount, err := r.claimLayer(c)
			if err != nil {
				return err
			}
			r.spec.Mounts = append(r.spec.Mounts, mount)
		} else {
			place = filepath.Join(r.layout.Home, ".taskr-caches", c.Name)
			if err := (mirror.Cache{Source: c.Source, Immutable: c.Immutable}).Fill(r.layout.Home, place, r.layout.State); err != nil {
				return err
			}
		}
		access := stage.Read
		if r.spec.Namespaces {
			access = stage.Write
		}
		r.spec.Rules = append(r.spec.Rules, stage.Rule{Path: c.Source, Access: access})
		r.tokens = append(r.tokens, "{{"+c.Name+".dir}}", place)
		if text, _ := os.Readlink(filepath.Join(r.layout.Home, c.Link)); c.Link != "" && text != place {
			// A directory in the way is the task's own, cold cache.
			_ = r.inHome(c.Link, func(root *os.Root, draft string) error { return root.Symlink(place, draft) })
		}
	}
	return nil
}

// claimLayer locks the first free upper layer: mounting one twice would break
// the first mount. A later layer sees the first, which holds setup's downloads.
func (r *run) claimLayer(c Cache) (stage.Mount, error) {
	layer := func(i int) string { return filepath.Join(r.layout.State, fmt.Sprint(c.Name, ".", i)) }
	for i := 0; ; i++ {
		m := stage.Mount{Kind: stage.Overlay, Source: c.Source, Target: c.Source, Upper: layer(i) + "/upper", Work: layer(i) + "/work"}
		if err := os.MkdirAll(m.Upper, 0o700); err != nil {
			return m, err
		}
		lock, err := os.Open(layer(i))
		if err != nil {
			return m, err
		}
		if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
			lock.Close()
			continue
		}
		r.cleanups = append(r.cleanups, func() {
			_ = stage.RemoveAll(m.Work) // the kernel leaves a directory in it that would stop the user's rm and du
			lock.Close()
		})
		if i > 0 {
			m.Middle = layer(0) + "/upper"
		}
		// The mount is volatile, so a layer from before the last boot may be torn.
		if boot := filepath.Join(layer(i), sysctl("kernel/random/boot_id")); os.Mkdir(boot, 0o700) == nil {
			if entries, _ := os.ReadDir(layer(i)); len(entries) > 2 {
				err = errors.Join(stage.RemoveAll(m.Upper), os.Mkdir(m.Upper, 0o700))
			}
		}
		return m, errors.Join(err, stage.RemoveAll(m.Work), os.Mkdir(m.Work, 0o700))
	}
}
