package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/spf13/cobra"

	"github.com/taskr-dev/taskr/cmd/internal/cli"
)

// These tests fail when a command, flag, setting or variable is added without a
// script. They see only that it is used: its script has to assert on its effect.

func TestEveryFlagHasAScript(t *testing.T) {
	var lines []string
	for _, script := range allScripts(t) {
		lines = append(lines, commandLines(script)...)
	}
	used := func(pattern string) bool {
		return slices.ContainsFunc(lines, regexp.MustCompile(pattern).MatchString)
	}
	flagInHelp := regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)`)
	for _, command := range withSubcommands(cli.Command()) {
		call := `\b` + command.CommandPath() + `\b`
		if !used(call) {
			t.Errorf("no script runs %s", command.CommandPath())
		}
		for _, flag := range flagInHelp.FindAllStringSubmatch(command.LocalFlags().FlagUsages(), -1) {
			short, long := flag[1], flag[2]
			spellings := long
			if short != "" {
				spellings += "|" + short
			}
			if !used(call + `[^;|]* (` + spellings + `)([ =']|$)`) {
				t.Errorf("no script gives %s to %s", long, command.CommandPath())
			}
		}
	}
}

// Only the .toml files in a script's archive count, and not text that the script prints into one.
func TestEverySettingHasAScript(t *testing.T) {
	used := map[string][]string{}
	for _, script := range allScripts(t) {
		for _, file := range script.Files {
			var table map[string]any
			// Some scripts hold a malformed file on purpose.
			if path.Ext(file.Name) != ".toml" || toml.Unmarshal(file.Data, &table) != nil {
				continue
			}
			kind := settingsType(file.Name, table)
			used[kind] = append(used[kind], keysIn(table)...)
		}
	}
	structs := settingsStructs(t)
	for kind, file := range map[string]string{"Project": "taskr.toml", "User": "config.toml", "Batch": "batch file"} {
		keys := structs.keysOf(ast.NewIdent(kind))
		if len(keys) == 0 {
			t.Errorf("the settings package has no type %s with TOML keys", kind)
		}
		for _, key := range keys {
			sets := func(found string) bool {
				matches, err := path.Match(key, found)
				return matches && err == nil
			}
			if !slices.ContainsFunc(used[kind], sets) {
				t.Errorf("no script has a %s that sets %s", file, strings.ReplaceAll(key, "/", "."))
			}
		}
	}
}

func TestEveryVariableHasAScript(t *testing.T) {
	var scripts strings.Builder
	for _, script := range allScripts(t) {
		scripts.WriteString(strings.Join(commandLines(script), "\n"))
		for _, file := range script.Files {
			scripts.Write(file.Data)
		}
	}
	manual, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	names := regexp.MustCompile(`\bTASKR_[A-Z_]*[A-Z]\b`).FindAllString(string(manual), -1)
	if len(names) == 0 {
		t.Fatal("docs/settings.md names no variable")
	}
	for _, name := range names {
		if !regexp.MustCompile(`\b` + name + `\b`).MatchString(scripts.String()) {
			t.Errorf("no script uses %s", name)
		}
	}
}

func TestEveryScriptStatesItsStory(t *testing.T) {
	for name, script := range allScripts(t) {
		if !strings.HasPrefix(string(script.Comment), "# ") {
			t.Errorf("%s does not begin with a comment", name)
		}
	}
}

// allScripts returns the scripts by their paths.
func allScripts(t *testing.T) map[string]*txtar.Archive {
	t.Helper()
	names, err := filepath.Glob("testdata/*/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	scripts := map[string]*txtar.Archive{}
	for _, name := range names {
		scripts[name], err = txtar.ParseFile(name)
		if err != nil {
			t.Fatal(err)
		}
	}
	return scripts
}

// commandLines returns a script's lines, without comments and without what follows a " -- ",
// since the flags there are another program's.
func commandLines(script *txtar.Archive) []string {
	var lines []string
	for line := range strings.SplitSeq(string(script.Comment), "\n") {
		if !strings.HasPrefix(line, "#") {
			own, _, _ := strings.Cut(line, " -- ")
			lines = append(lines, own)
		}
	}
	return lines
}

func withSubcommands(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, subcommand := range command.Commands() {
		all = append(all, withSubcommands(subcommand)...)
	}
	return all
}

// settingsType names the type of the settings package that a script's file is read into.
func settingsType(name string, table map[string]any) string {
	switch {
	case path.Base(name) == "config.toml":
		return "User"
	case table["task"] != nil:
		return "Batch"
	}
	return "Project"
}

// keysIn lists the keys in a decoded TOML value as paths, such as gates/test/run.
func keysIn(value any) []string {
	var keys []string
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			keys = append(keys, keysIn(element)...)
		}
	case map[string]any:
		for name, inner := range value {
			keys = append(keys, name)
			keys = append(keys, below(name, keysIn(inner))...)
		}
	}
	return keys
}

func below(table string, keys []string) []string {
	var paths []string
	for _, key := range keys {
		paths = append(paths, path.Join(table, key))
	}
	return paths
}

type structsByName map[string]*ast.StructType

// settingsStructs reads the source of the settings package, which is internal to task and cannot be imported here.
func settingsStructs(t *testing.T) structsByName {
	t.Helper()
	names, err := filepath.Glob("../../task/internal/settings/*.go")
	if err != nil {
		t.Fatal(err)
	}
	structs := structsByName{}
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, isType := node.(*ast.TypeSpec)
			if !isType {
				continue
			}
			if fields, isStruct := spec.Type.(*ast.StructType); isStruct {
				structs[spec.Name.Name] = fields
			}
		}
	}
	return structs
}

// keysOf lists the TOML keys of a Go type as patterns, such as gates/*/run.
func (s structsByName) keysOf(goType ast.Expr) []string {
	switch goType := goType.(type) {
	case *ast.StarExpr:
		return s.keysOf(goType.X)
	case *ast.ArrayType:
		return s.keysOf(goType.Elt)
	case *ast.MapType:
		return below("*", s.keysOf(goType.Value))
	case *ast.Ident:
		if definition, isStruct := s[goType.Name]; isStruct {
			return s.keysOf(definition)
		}
	case *ast.StructType:
		var keys []string
		for _, field := range goType.Fields.List {
			keys = append(keys, s.keysOfField(field)...)
		}
		return keys
	}
	return nil
}

func (s structsByName) keysOfField(field *ast.Field) []string {
	if field.Tag == nil {
		if embedded := len(field.Names) == 0; embedded {
			return s.keysOf(field.Type)
		}
		return nil
	}
	tag := reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("toml")
	name, _, _ := strings.Cut(tag, ",")
	if name == "" || name == "-" {
		return nil
	}
	return append(below(name, s.keysOf(field.Type)), name)
}

func TestEveryInputOfTheHostHasATest(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(moduleRoot, "docs/security.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "| Test |\n| --- | --- | --- | --- |\n")
	table, _, _ := strings.Cut(section, "\n\n")
	for _, row := range strings.Split(table, "\n") {
		cells := strings.Split(strings.TrimSuffix(row, " |"), " | ")
		for _, name := range strings.Split(cells[len(cells)-1], ", ") {
			if !testExists(strings.Trim(name, "`")) {
				t.Errorf("there is no test %s, for %s", name, cells[0])
			}
		}
	}
}

// testExists takes the name of a script, or of a Go test below task/internal.
func testExists(name string) bool {
	if _, err := os.Stat(filepath.Join("testdata", name+".txtar")); err == nil {
		return true
	}
	files, _ := filepath.Glob(filepath.Join(moduleRoot, taskInternal, "*/*_test.go")) // the pattern is well formed
	return slices.ContainsFunc(files, func(file string) bool {
		source, err := os.ReadFile(file)
		return err == nil && strings.Contains(string(source), "\nfunc "+name+"(")
	})
}
