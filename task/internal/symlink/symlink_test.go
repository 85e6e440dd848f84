package symlink

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

// kernelsEnd asks the kernel where a path leads.
func kernelsEnd(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_PATH, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	return os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
}

func randomPath(random *rand.Rand) string {
	choices := []string{"a", "a", "b", "b", "c", "..", "..", ".", ""}
	names := []string{choices[random.IntN(len(choices)-1)]}
	for range random.IntN(4) {
		names = append(names, choices[random.IntN(len(choices))])
	}
	return strings.Join(names, "/")
}

// fill makes random files, links and directories in dir, and returns the links.
func fill(t *testing.T, random *rand.Rand, root, dir string, depth int) (links []string) {
	for _, name := range []string{"a", "b", "c"} {
		path := filepath.Join(dir, name)
		switch kind := random.IntN(10); {
		case kind < 4 && depth > 0:
			must(t, os.Mkdir(path, 0o700))
			links = append(links, fill(t, random, root, path, depth-1)...)
		case kind < 7:
			must(t, os.Symlink(randomPath(random), path))
			links = append(links, path)
		case kind == 7:
			must(t, os.Symlink(root+"/"+randomPath(random), path))
			links = append(links, path)
		case kind == 8:
			must(t, os.WriteFile(path, nil, 0o600))
		}
	}
	return links
}

// A route ends where the kernel's does. Its links are exactly those without which the kernel goes elsewhere.
func TestFollowAgreesWithTheKernel(t *testing.T) {
	var throughLinks, loops int
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		root := tempDir(t)
		links := fill(t, random, root, root, 2)
		for range 60 {
			name := randomPath(random)
			route := Follow(root, name)
			want, err := kernelsEnd(root + "/" + name)
			if errors.Is(err, unix.ELOOP) {
				loops++
			} else if err != nil {
				continue
			}
			if route.End != want {
				t.Fatalf("seed %d: %s leads to %q, and for the kernel to %q (%v)", seed, name, route.End, want, err)
			}
			if err != nil || len(route.Links) == 0 {
				continue
			}
			throughLinks++
			link := links[random.IntN(len(links))]
			must(t, os.Rename(link, link+".away"))
			_, err = kernelsEnd(root + "/" + name)
			must(t, os.Rename(link+".away", link))
			if needed := err != nil; needed != slices.Contains(route.Links, link) {
				t.Fatalf("seed %d: %s has the links %q, and without %s the kernel says %v", seed, name, route.Links, link, err)
			}
		}
	}
	if throughLinks < 200 || loops < 200 {
		t.Errorf("only %d paths led through links, and %d into loops", throughLinks, loops)
	}
}

func TestFollowGivesUpWhereTheKernelDoes(t *testing.T) {
	root := tempDir(t)
	must(t, os.Symlink(".", root+"/here"))
	for _, count := range []int{MaxLinks, MaxLinks + 1} {
		name := strings.Repeat("here/", count)
		want, _ := kernelsEnd(root + "/" + name)
		if got := Follow(root, name).End; got != want {
			t.Errorf("%d links: got %q, want %q", count, got, want)
		}
	}
}

func TestFollowGoesPastMissingNames(t *testing.T) {
	root := tempDir(t)
	must(t, os.Symlink("missing/../../beside", root+"/link"))
	if got, want := Follow(root, "link").End, filepath.Join(root, "../beside"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
