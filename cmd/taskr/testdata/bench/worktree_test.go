// Package bench is a program that calls the worktree package once, so that
// benchmarks can build it against this tree and against another revision. It
// is built with `go test -c`, because below cmd/ only tests may import that package.
//
//	worktree-once checkout|snapshot TREE
//
// Run in a repository, it checks TREE out into ../ours, or takes a snapshot of
// ../ours since TREE. It prints the tree of ../ours, and its own heap in bytes.
package bench

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree"
)

func TestMain(*testing.M) {
	debug.SetGCPercent(400) // as in taskr
	tree, err := run(os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Println(tree, stats.HeapSys)
}

func run(operation, hash string) (tree gitsafe.Hash, err error) {
	if err := tree.UnmarshalText([]byte(hash)); err != nil {
		return tree, err
	}
	here, err := os.Getwd()
	if err != nil {
		return tree, err
	}
	repo, err := gitsafe.Discover(here, os.Environ())
	if err != nil {
		return tree, err
	}
	store, err := repo.OpenStore(filepath.Join(here, "../objects"))
	if err != nil {
		return tree, err
	}
	defer store.Close()
	dir := worktree.Open(worktree.Config{Repo: repo, Store: store, Path: filepath.Join(here, "../ours"), Meta: filepath.Join(here, "../meta")})
	if operation == "snapshot" {
		return dir.Snapshot(tree)
	}
	return tree, dir.Sync(tree)
}
