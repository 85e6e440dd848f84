// Package config reads git's configuration as data. It takes what it
// understands and skips the rest, so no file that git accepts stops it.
package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxIncludeDepth is git's own limit. It ends a cycle of includes.
const maxIncludeDepth = 10

// Config holds the last value of each key that has been loaded.
type Config struct {
	// Values has keys such as "branch.Topic.remote": the section and the
	// variable are in lower case, and the subsection is as it was written.
	Values map[string]string
	// Home, GitDir and Branch decide paths and conditional includes.
	Home, GitDir, Branch string
	// GitDirAsEntered, if set, is GitDir by way of the links through which the user came there.
	GitDirAsEntered string
	// IncludesAll follows conditional includes whatever their condition.
	IncludesAll bool
	// OnValue, if set, sees every assignment, also those that a later one replaces.
	OnValue func(key, value string)

	// Files lists those that were asked for, and those that an include names, whatever its condition.
	Files []string

	remoteURLs []string
}

// Load reads a file and its includes. A file that cannot be read is skipped.
func (c *Config) Load(path string) {
	c.Files = append(c.Files, path)
	c.load(path, 0)
}

func (c *Config) load(path string, depth int) {
	if depth > maxIncludeDepth {
		return
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return
	}
	dir := filepath.Dir(path)
	Parse(string(data), func(key, value string) {
		c.Values[key] = value
		if c.OnValue != nil {
			c.OnValue(key, value)
		}
		if strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, ".url") {
			c.remoteURLs = append(c.remoteURLs, value)
		}
		if isInclude(key) {
			c.Files = append(c.Files, c.Path(value, dir))
		}
		if c.includes(key, path) {
			c.load(c.Path(value, dir), depth+1)
		}
	})
}

func isInclude(key string) bool {
	isConditional := strings.HasPrefix(key, "includeif.") && strings.HasSuffix(key, ".path")
	return isConditional || key == "include.path"
}

// includes reports whether a key in a file names another to include.
func (c *Config) includes(key, file string) bool {
	section, isPath := strings.CutSuffix(key, ".path")
	if !isPath {
		return false
	}
	if condition, ok := strings.CutPrefix(section, "includeif."); ok {
		return c.IncludesAll || c.conditionHolds(condition, file)
	}
	return section == "include"
}

// conditionHolds evaluates the condition of an includeIf section in a file.
func (c *Config) conditionHolds(condition, file string) bool {
	keyword, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	switch keyword {
	case "onbranch":
		return doublestar.MatchUnvalidated(pattern, c.Branch)
	case "hasconfig":
		pattern = strings.TrimPrefix(pattern, "remote.*.url:")
		return slices.ContainsFunc(c.remoteURLs, func(url string) bool {
			return doublestar.MatchUnvalidated(pattern, url)
		})
	case "gitdir", "gitdir/i":
		pattern = c.gitDirPattern(pattern, file)
		return slices.ContainsFunc([]string{c.GitDir, cmp.Or(c.GitDirAsEntered, c.GitDir)}, func(gitDir string) bool {
			matchesInLowerCase := keyword == "gitdir/i" && doublestar.MatchUnvalidated(strings.ToLower(pattern), strings.ToLower(gitDir))
			return matchesInLowerCase || doublestar.MatchUnvalidated(pattern, gitDir)
		})
	}
	return false
}

// gitDirPattern completes the pattern of a gitdir condition in a file, so that it can
// match an absolute path. As in git, the home directory and the file count without their links.
func (c *Config) gitDirPattern(pattern, file string) string {
	switch {
	case strings.HasPrefix(pattern, "./"):
		return filepath.Dir(withoutLinks(file)) + pattern[1:]
	case strings.HasPrefix(pattern, "~/"):
		return withoutLinks(c.Home) + pattern[1:]
	case filepath.IsAbs(pattern):
		return pattern
	}
	return "**/" + pattern
}

func withoutLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// Path makes a configured path absolute, starting from dir or, after "~/", from
// the home directory.
func (c *Config) Path(value, dir string) string {
	if filepath.IsAbs(value) {
		return value
	}
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		dir = c.Home
		value = rest
	}
	// filepath.Join would cancel a ".." against a directory that may be a link.
	return dir + "/" + value
}

// IsTrue reports whether a key is set to what git takes for true.
func (c *Config) IsTrue(key string) bool {
	switch strings.ToLower(c.Values[key]) {
	case "", "0", "false", "no", "off":
		return false
	}
	return true
}

// IsFalse reports whether a key is set, and to what git takes for false.
func (c *Config) IsFalse(key string) bool {
	_, set := c.Values[key]
	return set && !c.IsTrue(key)
}
