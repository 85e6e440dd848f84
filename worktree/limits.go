package worktree

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

// maxLargest is how many of the largest items the error for a limit names.
const maxLargest = 5

// A tally adds up one of the quantities that [Limits] bound.
type tally struct {
	// unit is also the name of the setting that holds the limit.
	unit   string
	limit  int64
	total  int64
	byName map[string]int64
}

func (t *tally) add(name string, amount int64) {
	t.total += amount
	t.byName[name] += amount
}

// largest lists the names that add the most, with their amounts.
func (t *tally) largest() string {
	names := slices.SortedFunc(maps.Keys(t.byName), func(a, b string) int {
		return cmp.Compare(t.byName[b], t.byName[a])
	})
	var items []string
	for _, name := range names[:min(len(names), maxLargest)] {
		items = append(items, fmt.Sprintf("%s (%d)", gitsafe.JoinPaths([]string{name}), t.byName[name]))
	}
	return strings.Join(items, ", ")
}

func (t *tally) check(dir string) error {
	if t.total <= t.limit {
		return nil
	}
	return &Error{
		Problem: fmt.Sprintf("%s has %d new or changed %s, and the limit is %d; the largest: %s", dir, t.total, t.unit, t.limit, t.largest()),
		Remedy:  fmt.Sprintf("the files are kept: remove or ignore them, or raise limits.%s in your own settings", t.unit),
	}
}

// checkLimits refuses a snapshot that is too large, before any file is read.
func (s *scan) checkLimits() error {
	files := tally{unit: "files", limit: s.dir.Limits.Files, byName: map[string]int64{}}
	bytes := tally{unit: "bytes", limit: s.dir.Limits.Bytes, byName: map[string]int64{}}
	for _, c := range s.candidates {
		isNew := c.node.Hash.IsZero()
		// A tracked file without a stamp was never seen on disk, and is probably unchanged.
		wasTouched := c.stampChanged && c.node.Stamp != gitsafe.Stamp{}
		if isNew || wasTouched {
			topName, _, _ := strings.Cut(c.path, "/")
			files.add(topName, 1)
			bytes.add(c.path, c.size)
		}
	}
	if err := files.check(s.dir.Path); err != nil {
		return err
	}
	return bytes.check(s.dir.Path)
}
