package protect

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/gitsafe/gittest"
	"github.com/taskr-dev/taskr/worktree"
)

func randomPath(random *rand.Rand, length int, choices ...string) string {
	names := make([]string, 1+random.IntN(length))
	for i := range names {
		names[i] = choices[random.IntN(len(choices))]
	}
	return strings.Join(names, "/")
}

// changeRandomly puts a file or a link at one path, in place of whatever is in the way.
func changeRandomly(r *gittest.Repo, random *rand.Rand, root string) {
	path := root
	for name := range strings.SplitSeq(randomPath(random, 3, "a", "b", "c"), "/") {
		if info, err := os.Lstat(path); err == nil && !info.IsDir() {
			r.Must(os.Remove(path))
		}
		r.Must(os.MkdirAll(path, 0o700))
		path = filepath.Join(path, name)
	}
	r.Must(os.RemoveAll(path))
	if random.IntN(2) == 0 {
		r.Must(os.Symlink(randomPath(random, 3, "a", "b", "c", "..", "..", "."), path))
		return
	}
	r.Must(os.WriteFile(path, fmt.Append(nil, random.Int()), 0o600))
}

// exposure is what the real file system shows: each file that matches a/*/c with
// its content, and each link that leaves root with where it leads.
func exposure(r *gittest.Repo, root string) map[string]string {
	found := map[string]string{}
	matches, err := filepath.Glob(root + "/a/[abc]/c")
	r.Must(err)
	for _, match := range matches {
		if content, err := os.ReadFile(match); err == nil {
			found[match] = string(content)
		}
	}
	r.Must(filepath.WalkDir(root, func(path string, _ fs.DirEntry, walkErr error) error {
		if end, err := filepath.EvalSymlinks(path); err == nil && !strings.HasPrefix(end+"/", root+"/") {
			found[path] = end
		}
		return walkErr
	}))
	return found
}

// However small the steps, none that passes gives the real file system a new way out or a new protected file.
func TestNoSeriesOfChangesGetsPast(t *testing.T) {
	r := gittest.New(t)
	repo, objects := open(r)
	var passed, harmful int
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		root := filepath.Join(r.At("..").Dir, fmt.Sprint(seed), "deep", "down", "root")
		r.Must(os.MkdirAll(root, 0o700))
		dir := worktree.Open(worktree.Config{Repo: repo, Store: objects, Path: root, Meta: r.TempDir()})
		var before gitsafe.Hash
		for step := range 25 {
			exposed := exposure(r, root)
			changeRandomly(r, random, root)
			after, err := dir.Snapshot(before)
			r.Must(err)
			protected := judge(r, objects, before, after, Rules{Patterns: []string{"a/*/c"}})
			before = after

			gained := exposure(r, root)
			maps.DeleteFunc(gained, func(path, value string) bool { return exposed[path] == value })
			switch {
			case len(gained) > 0 && len(protected) == 0:
				t.Fatalf("seed %d, step %d: %q got past in\n%s", seed, step, gained, r.At(root).Listing())
			case len(gained) > 0:
				harmful++
			case len(protected) == 0:
				passed++
			}
		}
	}
	if passed < 200 || harmful < 50 {
		t.Errorf("only %d steps passed, and %d did harm", passed, harmful)
	}
}
