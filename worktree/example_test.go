package worktree_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree"
)

func Example() {
	dir, _ := os.MkdirTemp("", "example-")
	defer os.RemoveAll(dir)
	_ = exec.Command("git", "init", dir+"/repo").Run()
	_ = os.WriteFile(dir+"/repo/greeting", []byte("hello"), 0o644)

	repo, err := gitsafe.Discover(dir+"/repo", nil)
	if err != nil {
		log.Panic(err)
	}
	store, err := repo.OpenStore(dir + "/objects")
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()

	// From one directory to a tree, and from the tree to another.
	checkout := worktree.Open(worktree.Config{Repo: repo, Store: store, Path: repo.Root, Meta: dir + "/checkout.meta"})
	tree, err := checkout.SnapshotCheckout(gitsafe.Hash{})
	if err != nil {
		log.Panic(err)
	}
	err = worktree.Open(worktree.Config{Repo: repo, Store: store, Path: dir + "/copy", Meta: dir + "/copy.meta"}).Sync(tree)
	text, _ := os.ReadFile(dir + "/copy/greeting")
	fmt.Println(string(text), err)
	// Output: hello <nil>
}
