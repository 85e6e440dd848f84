package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	module       = "github.com/taskr-dev/taskr/"
	taskInternal = "task/internal/"
)

// mayImport lists what each top-level package may use beside itself.
func mayImport() map[string][]string {
	return map[string][]string{
		"cmd":      {"task", "gate", "confine"},
		"task":     {"gate", "worktree", "confine", "gitsafe"},
		"gate":     {"confine"},
		"worktree": {"gitsafe"},
	}
}

// taskLayers lists the packages below task/internal, lowest first. Each may import only those on earlier lines.
func taskLayers() [][]string {
	return [][]string{
		{"symlink", "transcript", "message"},
		{"problem", "event", "lock", "history", "settings", "protect", "treefiles", "leftout", "eventlog", "console", "filetree", "trash", "machine"},
		{"statedir", "channel", "launch", "watch", "agent", "tools", "detect"},
		{"layer"},
		{"record", "config", "sandboxgit", "githook"},
		{"gatedir"},
		{"workspace", "pager"},
		{"attempt", "landing", "fleet", "gc"},
	}
}

// taskLayer returns the layer of a path below task/internal, or -1 if it has none.
func taskLayer(path string) int {
	name, _, _ := strings.Cut(strings.TrimPrefix(path, taskInternal), "/")
	return slices.IndexFunc(taskLayers(), func(layer []string) bool { return slices.Contains(layer, name) })
}

// breaches returns what a file of product code does, and may not.
func breaches(path string, file *ast.File) []string {
	var found []string
	if strings.HasPrefix(path, taskInternal) && taskLayer(path) < 0 {
		found = append(found, "is in no layer of task")
	}
	for _, spec := range file.Imports {
		if name := strings.Trim(spec.Path.Value, `"`); !importIsAllowed(path, name) {
			found = append(found, "imports "+name)
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			if !useIsAllowed(path, node) {
				found = append(found, "uses "+node.Sel.Name)
			}
		case *ast.AssignStmt:
			if assignsState(path, node) {
				found = append(found, "assigns a task's state")
			}
		}
		return true
	})
	return found
}

func importIsAllowed(path, imported string) bool {
	owner, _, _ := strings.Cut(path, "/")
	// The root package of go-git links os/exec.
	if slices.Contains([]string{"os/exec", "C", "plugin", "testing", "github.com/go-git/go-git/v5"}, imported) {
		return false
	}
	if strings.HasPrefix(imported, "github.com/go-git/") {
		return owner == "gitsafe"
	}
	inModule, isOwn := strings.CutPrefix(imported, module)
	if !isOwn {
		return true
	}
	other, _, _ := strings.Cut(inModule, "/")
	if other != owner {
		return slices.Contains(mayImport()[owner], other)
	}
	if !strings.HasPrefix(path, taskInternal) {
		return true
	}
	// So no internal type can hold a Project either.
	return inModule != "task" && taskLayer(inModule) < taskLayer(path)
}

func useIsAllowed(path string, use *ast.SelectorExpr) bool {
	inConfine := strings.HasPrefix(path, "confine/")
	switch use.Sel.Name {
	case "BestEffort": // go-landlock's, which succeeds with no Landlock at all
		return false
	case "StartProcess", "ForkExec", "SYS_EXECVE", "SYS_EXECVEAT", "SYS_CLONE", "SYS_FORK":
		return inConfine
	case "Exec":
		from, isName := use.X.(*ast.Ident)
		isSystemCall := isName && (from.Name == "syscall" || from.Name == "unix")
		return inConfine || !isSystemCall
	}
	return true
}

// assignsState finds an assignment to a field State in task, outside package record.
// A sandbox's layout has a field of that name too.
func assignsState(path string, assignment *ast.AssignStmt) bool {
	if !strings.HasPrefix(path, "task/") || strings.HasPrefix(path, taskInternal+"record/") {
		return false
	}
	return slices.ContainsFunc(assignment.Lhs, func(target ast.Expr) bool {
		field, isField := target.(*ast.SelectorExpr)
		return isField && field.Sel.Name == "State" && types.ExprString(field.X) != "layout"
	})
}

// Every file is parsed, whatever its build tags.
func TestArchitecture(t *testing.T) {
	checked := 0
	err := fs.WalkDir(os.DirFS(moduleRoot), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{"gittest", "guardtest", "testdata", ".git", "dist"}, entry.Name()) {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(moduleRoot, path), nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		checked++
		for _, breach := range breaches(path, file) {
			t.Error(path, breach)
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d files: %v", checked, err)
	}
}

func TestArchitectureNoticesABreach(t *testing.T) {
	for _, breach := range []struct{ path, source string }{
		{"gate/p.go", `import "os/exec"`},
		{"gate/p.go", `import "github.com/go-git/go-git/v5/plumbing"`},
		{"gate/p.go", `import "` + module + `task"`},
		{"gate/p.go", `func f() { syscall.ForkExec() }`},
		{"confine/p.go", `func f() { landlock.V5.BestEffort() }`},
		{"task/internal/record/p.go", `import "` + module + `task/internal/workspace"`},
		{"task/internal/gc/p.go", `import "` + module + `task/internal/landing"`},
		{"task/internal/gc/p.go", `import "` + module + `task"`},
		{"task/internal/gc/p.go", `func f() { tx.Record.State = "merged" }`},
		{"task/internal/unknown/p.go", ``},
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; "+breach.source, 0)
		if err != nil {
			t.Fatal(err)
		}
		if found := breaches(breach.path, file); len(found) != 1 {
			t.Errorf("%s in %s: found %q", breach.source, breach.path, found)
		}
	}
}
