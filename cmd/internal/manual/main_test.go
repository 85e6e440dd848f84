package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/cmd/internal/cli"
)

// The reference is also the golden file of every command's help.
func TestReferenceIsCurrent(t *testing.T) {
	stored, err := os.ReadFile("../../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	if string(stored) != reference(cli.Command()) {
		t.Fatal("docs/commands.md is out of date; run go generate ./cmd/...")
	}
}

func TestManPages(t *testing.T) {
	dir := t.TempDir()
	if err := writePackageFiles(cli.Command(), dir); err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile(filepath.Join(dir, "man", "taskr-merge.1"))
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(page), "--new-branch") {
		t.Fatalf("the page lacks a flag:\n%s", page)
	}
}
