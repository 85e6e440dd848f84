// Package protect finds the changes that could later run on the host, outside any sandbox.
package protect

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/taskr-dev/taskr/gitsafe"
)

// builtIn names match in any directory and in any case, and with all that is below them.
const builtIn = `taskr.toml .gitmodules .gitattributes .lfsconfig
	.github/workflows .github/actions .gitlab-ci.yml .gitlab/ci .circleci .buildkite .travis.yml .drone.yml .woodpecker .woodpecker.yml
	.forgejo/workflows .gitea/workflows jenkinsfile azure-pipelines.yml bitbucket-pipelines.yml .ci
	.husky .githooks .pre-commit-config.yaml .pre-commit-hooks.yaml .lefthook .lefthook-local .overcommit.yml .simple-git-hooks.json
	lefthook.* .lefthook.* lefthook-local.* .lefthook-local.* .lintstagedrc* lint-staged.config.*
	.envrc mise.toml .mise.toml .mise .devcontainer .devcontainer.json
	.vscode .idea .zed .run .exrc .nvim.lua .dir-locals.el *.code-workspace
	.claude .mcp.json .codex .gemini .opencode opencode.json opencode.jsonc .cursor`

// Paths returns the protected paths among the changes between two trees.
// Patterns are further doublestar patterns, from the root.
func Paths(store *gitsafe.Store, to gitsafe.Hash, changes []gitsafe.Change, patterns []string) []string {
	names := strings.Fields(builtIn)
	found := []string{}
	for _, c := range changes {
		isLink := c.To.Mode == gitsafe.Symlink
		// A link in the place of a directory would redirect what is protected below it.
		redirects := func(pattern string) bool { return isLink && strings.HasPrefix(pattern, c.Path+"/") }
		if named(names, c.Path) || slices.ContainsFunc(names, redirects) || isLink && escapes(store, to, c.Path) ||
			slices.ContainsFunc(patterns, func(pattern string) bool {
				pattern = strings.Trim(strings.TrimPrefix(pattern, "./"), "/")
				return redirects(pattern) || doublestar.MatchUnvalidated(pattern, c.Path) || doublestar.MatchUnvalidated(pattern+"/**", c.Path)
			}) {
			found = append(found, c.Path)
		}
	}
	return found
}

// Targets returns patterns for the places in a checkout that its git hooks, its
// protected names or the entries directly below those are links to.
func Targets(root, hooks string) (patterns []string) {
	if root == "" {
		return nil
	}
	visit := func(file string) {
		target, err := filepath.EvalSymlinks(file)
		if err != nil { // a task could supply what a dangling link leads to
			if target, err = os.Readlink(file); err == nil && !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(file), target)
			}
		}
		if inside, ok := strings.CutPrefix(target, root+"/"); ok && target != file {
			patterns = append(patterns, literal.Replace(inside))
		}
	}
	files := []string{hooks}
	for _, name := range strings.Fields(builtIn) {
		matches, _ := fs.Glob(os.DirFS(root), name)
		for _, match := range matches {
			files = append(files, filepath.Join(root, match))
		}
	}
	for _, file := range files {
		visit(file)
		entries, _ := os.ReadDir(file)
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				visit(filepath.Join(file, entry.Name()))
			}
		}
	}
	return patterns
}

var literal = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

func named(names []string, file string) bool {
	file = "/" + strings.ToLower(file) + "/"
	return slices.ContainsFunc(names, func(name string) bool {
		if strings.Contains(name, "*") {
			ok, _ := path.Match(name, path.Base(file))
			return ok
		}
		return strings.Contains(file, "/"+name+"/")
	})
}

// escapes follows a link through the tree, and reports whether it leaves it or enters .git.
func escapes(store *gitsafe.Store, tree gitsafe.Hash, link string) bool {
	const maxLinks = 40
	var at []string
	followed := 0
	for todo := strings.Split(link, "/"); len(todo) > 0; {
		name := todo[0]
		switch todo = todo[1:]; {
		case name == "" || name == ".":
			continue
		case name == ".." && len(at) > 0:
			at = at[:len(at)-1]
			continue
		case name == ".." || strings.EqualFold(name, ".git"):
			return true
		}
		e, err := store.Lookup(tree, path.Join(path.Join(at...), name))
		if err == nil && e.Mode != gitsafe.Symlink {
			at = append(at, name)
			continue
		}
		text, err := store.Blob(e.Hash)
		if followed++; err != nil || followed > maxLinks || path.IsAbs(string(text)) {
			return true
		}
		todo = append(strings.Split(string(text), "/"), todo...)
	}
	return false
}
