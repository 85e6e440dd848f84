package gitsafe_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

func Example() {
	dir, _ := os.MkdirTemp("", "example-")
	defer os.RemoveAll(dir)
	_ = exec.Command("git", "init", dir+"/repo").Run()

	repo, err := gitsafe.Discover(dir+"/repo", nil)
	if err != nil {
		log.Panic(err)
	}
	// New objects stay in this directory until a ref needs them.
	store, err := repo.OpenStore(dir + "/objects")
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()
	blob, _ := store.WriteBlob(strings.NewReader("hello\n"), 6)
	tree, _ := store.WriteTree([]gitsafe.Entry{{Name: "greeting", Mode: gitsafe.Regular, Hash: blob}})
	commit, _ := store.WriteCommit(gitsafe.Commit{Tree: tree, Message: "Greet"})
	if err := repo.UpdateRef(gitsafe.RefUpdate{Name: "refs/heads/greet", To: commit, Store: store}); err != nil {
		log.Panic(err)
	}

	shown, _ := exec.Command("git", "-C", repo.Root, "show", "greet:greeting").Output()
	fmt.Print(string(shown))
	// Output: hello
}
