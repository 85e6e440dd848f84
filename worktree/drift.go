package worktree

import (
	"sync/atomic"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/statcache"
)

// Drift says how a directory differs from its last sync.
type Drift struct {
	// Tracked is set if a tracked file was touched, even if it was then put back.
	Tracked bool
	// Strays counts the files that are neither tracked nor ignored.
	Strays int
}

// Drift looks at the directory and changes none of its files. In the cache it
// forgets the hash of whatever differs, so that the next sync writes that again.
func (d *Dir) Drift() (Drift, error) {
	s, err := d.scan(scanOptions{})
	if err != nil {
		return Drift{}, err
	}
	defer s.close()
	var trackedTouched atomic.Bool
	var strays atomic.Int64
	workers := newWorkers()
	for _, c := range s.candidates {
		workers.Go(func() error {
			c.node.Racy = statcache.IsRacy(c.node.Stamp, s.started)
			if s.isUntouched(c) {
				return nil
			}
			c.node.Hash = gitsafe.Hash{}
			c.node.Stale = true
			if c.node.Untracked {
				strays.Add(1)
			} else {
				trackedTouched.Store(true)
			}
			return nil
		})
	}
	if err := workers.Wait(); err != nil {
		return Drift{}, err
	}
	d.cache.Root.ForgetStaleTrees()
	return Drift{
		Tracked: trackedTouched.Load() || s.trackedRemoved.Load(),
		Strays:  int(strays.Load()),
	}, nil
}

// isUntouched reports whether a candidate was merely racy: both its stamp and its content are as before.
func (s *scan) isUntouched(c candidate) bool {
	if c.stampChanged || c.node.Hash.IsZero() {
		return false
	}
	return s.dir.isUnchanged(s.top, s.diskFile(c))
}
