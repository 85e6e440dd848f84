package gitsafe_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

func Example() {
	dir, err := os.MkdirTemp("", "example-")
	check(err)
	defer os.RemoveAll(dir)
	root := filepath.Join(dir, "repo")
	check(exec.Command("git", "init", root).Run())

	repo, err := gitsafe.Discover(root, nil)
	check(err)
	// New objects stay in this directory until a ref needs them.
	store, err := repo.OpenStore(filepath.Join(dir, "objects"))
	check(err)
	defer store.Close()

	blob, err := store.WriteBlob(strings.NewReader("hello\n"), 6)
	check(err)
	tree, err := store.WriteTree([]gitsafe.Entry{{Name: "greeting", Mode: gitsafe.Regular, Hash: blob}})
	check(err)
	commit, err := store.WriteCommit(gitsafe.Commit{Tree: tree, Message: "Greet"})
	check(err)
	check(repo.UpdateRef(gitsafe.RefUpdate{Name: "refs/heads/greet", To: commit, Store: store}))

	shown, err := exec.Command("git", "-C", repo.Root, "show", "greet:greeting").Output()
	check(err)
	fmt.Print(string(shown))
	// Output: hello
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
