// Package protect finds the changes that could later run on the host, outside any sandbox.
package protect

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/taskr-dev/taskr/gitsafe"
)

// builtInNames match in any directory and in any case. One with a star
// matches only a file's own name; any other also matches all that is below it.
var builtInNames = []string{
	// taskr and git
	"taskr.toml", ".gitmodules", ".gitattributes", ".lfsconfig",
	// CI
	".github/workflows", ".github/actions", ".gitlab-ci.yml", ".gitlab/ci", ".circleci", ".buildkite",
	".travis.yml", ".drone.yml", ".woodpecker", ".woodpecker.yml", ".forgejo/workflows", ".gitea/workflows",
	"jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml", ".ci",
	// git hooks and their managers
	".husky", ".githooks", ".pre-commit-config.yaml", ".pre-commit-hooks.yaml", ".lefthook", ".lefthook-local",
	".overcommit.yml", ".simple-git-hooks.json", "lefthook.*", ".lefthook.*", "lefthook-local.*", ".lefthook-local.*",
	".lintstagedrc*", "lint-staged.config.*",
	// shells and development environments
	".envrc", "mise.toml", ".mise.toml", ".mise", ".devcontainer", ".devcontainer.json",
	// npm, whose settings taskr reads too
	".npmrc",
	// editors
	".vscode", ".idea", ".zed", ".run", ".exrc", ".nvim.lua", ".dir-locals.el", "*.code-workspace",
	// coding agents
	".claude", ".mcp.json", ".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc", ".cursor",
}

// Paths returns the protected paths among the changes that lead to the tree to.
// Patterns are further doublestar patterns, from the root. The result is never nil.
func Paths(store *gitsafe.Store, to gitsafe.Hash, changes []gitsafe.Change, patterns []string) []string {
	patterns = normalized(patterns)
	protected := []string{}
	for _, change := range changes {
		if isProtected(store, to, change, patterns) {
			protected = append(protected, change.Path)
		}
	}
	return protected
}

// normalized returns the patterns without a leading "./" or a slash at either end.
func normalized(patterns []string) []string {
	var result []string
	for _, pattern := range patterns {
		result = append(result, strings.Trim(strings.TrimPrefix(pattern, "./"), "/"))
	}
	return result
}

func isProtected(store *gitsafe.Store, tree gitsafe.Hash, change gitsafe.Change, patterns []string) bool {
	if hasBuiltInName(change.Path) || matchesPattern(change.Path, patterns) {
		return true
	}
	if change.To.Mode != gitsafe.Symlink {
		return false
	}
	// A link in the place of a directory would redirect what is protected below it.
	if anyBelow(change.Path, builtInNames) || anyBelow(change.Path, patterns) {
		return true
	}
	return escapes(store, tree, change.Path)
}

func hasBuiltInName(file string) bool {
	file = strings.ToLower(file)
	base := path.Base(file)
	delimited := "/" + file + "/" // so that only whole names match
	return slices.ContainsFunc(builtInNames, func(name string) bool {
		if strings.Contains(name, "*") {
			matches, err := path.Match(name, base)
			return err == nil && matches
		}
		return strings.Contains(delimited, "/"+name+"/")
	})
}

// matchesPattern reports whether a pattern matches the file or a directory above it.
func matchesPattern(file string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, file) || doublestar.MatchUnvalidated(pattern+"/**", file)
	})
}

// anyBelow reports whether a pattern begins with the directory dir.
func anyBelow(dir string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return strings.HasPrefix(pattern, dir+"/")
	})
}

// escapes follows a link through a tree as the kernel would, and reports whether
// it leaves the tree or enters .git. A link that cannot be followed counts as escaping.
func escapes(store *gitsafe.Store, tree gitsafe.Hash, link string) bool {
	const maxLinks = 40 // the kernel's limit
	var resolved []string
	remaining := strings.Split(link, "/")
	linksFollowed := 0
	for len(remaining) > 0 {
		name := remaining[0]
		remaining = remaining[1:]
		switch {
		case name == "" || name == ".":
			continue
		case name == ".." && len(resolved) > 0:
			resolved = resolved[:len(resolved)-1]
			continue
		case name == ".." || strings.EqualFold(name, ".git"):
			return true
		}

		entry, err := store.Lookup(tree, path.Join(path.Join(resolved...), name))
		if err != nil {
			return true
		}
		if entry.Mode != gitsafe.Symlink {
			resolved = append(resolved, name)
			continue
		}

		linksFollowed++
		target, err := store.Blob(entry.Hash)
		if err != nil || linksFollowed > maxLinks || path.IsAbs(string(target)) {
			return true
		}
		remaining = append(strings.Split(string(target), "/"), remaining...)
	}
	return false
}
