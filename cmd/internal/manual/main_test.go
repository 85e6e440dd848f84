package main

import (
	"os"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/cmd/internal/cli"
)

// The reference is also the golden file of every command's help.
func TestReferenceIsCurrent(t *testing.T) {
	if stored, err := os.ReadFile("../../../docs/commands.md"); string(stored) != reference(cli.Command()) {
		t.Fatal("docs/commands.md is out of date; run go generate ./cmd/...", err)
	}
}

func TestManPages(t *testing.T) {
	dir := t.TempDir()
	if err := pack(cli.Command(), dir); err != nil {
		t.Fatal(err)
	}
	if page, err := os.ReadFile(dir + "/man/taskr-merge.1"); !strings.Contains(string(page), "--new-branch") {
		t.Fatal(string(page), err)
	}
}
