package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/taskr-dev/taskr/"

// mayImport lists what each top-level package may use beside itself.
func mayImport() map[string][]string {
	return map[string][]string{
		"cmd":      {"task", "gate", "confine"},
		"task":     {"gate", "worktree", "confine", "gitsafe"},
		"gate":     {"confine"},
		"worktree": {"gitsafe"},
	}
}

// breaches returns what a file of product code may not do.
func breaches(path string, file *ast.File) (found []string) {
	owner, _, _ := strings.Cut(path, "/")
	for _, spec := range file.Imports {
		name := strings.Trim(spec.Path.Value, `"`)
		rest, own := strings.CutPrefix(name, module)
		other, _, _ := strings.Cut(rest, "/")
		if name == "os/exec" || name == "C" || name == "plugin" || name == "testing" || name == "github.com/go-git/go-git/v5" ||
			strings.HasPrefix(name, "github.com/go-git/") && owner != "gitsafe" ||
			own && other != owner && !slices.Contains(mayImport()[owner], other) {
			found = append(found, "imports "+name)
		}
	}
	ast.Inspect(file, func(n ast.Node) bool {
		use, ok := n.(*ast.SelectorExpr)
		if !ok {
			return true
		}
		from, _ := use.X.(*ast.Ident)
		name := use.Sel.Name
		starts := slices.Contains([]string{"StartProcess", "ForkExec", "SYS_EXECVE", "SYS_EXECVEAT", "SYS_CLONE", "SYS_FORK"}, name) ||
			name == "Exec" && from != nil && (from.Name == "syscall" || from.Name == "unix")
		if starts && owner != "confine" || name == "BestEffort" {
			found = append(found, "uses "+name)
		}
		return true
	})
	return found
}

// Every file is parsed, whatever its build tags.
func TestArchitecture(t *testing.T) {
	const root = "../../"
	checked := 0
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{"gittest", "guardtest", ".git", "dist"}, entry.Name()) && entry.IsDir() {
			return filepath.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if checked++; err == nil {
			for _, breach := range breaches(strings.TrimPrefix(path, root), file) {
				t.Error(path, breach)
			}
		}
		return err
	})
	if err != nil || checked == 0 {
		t.Fatal(checked, err)
	}
}

func TestArchitectureNoticesABreach(t *testing.T) {
	const source = `package p; import ("os/exec"; "github.com/go-git/go-git/v5/plumbing"; "` + module + `task")
		func f() { syscall.ForkExec(); landlock.V5.BestEffort() }`
	file, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
	if found := breaches("gate/p.go", file); err != nil || len(found) != 5 {
		t.Fatal(found, err)
	}
}
