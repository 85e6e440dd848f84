// Package config reads git's configuration as data. It takes what it
// understands and skips the rest, so no file that git accepts stops it.
package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Config holds the last value of each key. Section and key are in lower case.
type Config struct {
	Values map[string]string
	// Home, GitDir and Branch decide paths and conditional includes.
	Home, GitDir, Branch string
	remotes              []string
}

// Load reads a file, if there is one, and its includes.
func (c *Config) Load(path string) { c.load(path, 0) }

func (c *Config) load(path string, depth int) {
	const maxDepth = 10
	data, err := os.ReadFile(path)
	if err != nil || depth > maxDepth {
		return
	}
	Parse(string(data), func(key, value string) {
		c.Values[key] = value
		if strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, ".url") {
			c.remotes = append(c.remotes, value)
		}
		section, isPath := strings.CutSuffix(key, ".path")
		condition, conditional := strings.CutPrefix(section, "includeif.")
		if isPath && (section == "include" || conditional && c.holds(condition, filepath.Dir(path))) {
			c.load(c.Path(value, filepath.Dir(path)), depth+1)
		}
	})
}

// Path makes a configured path absolute.
func (c *Config) Path(value, dir string) string {
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		return c.Home + "/" + rest
	}
	if filepath.IsAbs(value) {
		return value
	}
	return dir + "/" + value
}

func (c *Config) holds(condition, dir string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	switch kind {
	case "onbranch":
		return doublestar.MatchUnvalidated(pattern, c.Branch)
	case "hasconfig":
		pattern = strings.TrimPrefix(pattern, "remote.*.url:")
		return slices.ContainsFunc(c.remotes, func(url string) bool { return doublestar.MatchUnvalidated(pattern, url) })
	case "gitdir", "gitdir/i":
		if rest, ok := strings.CutPrefix(pattern, "./"); ok || strings.HasPrefix(pattern, "~/") {
			pattern = c.Path(rest, dir)
		} else if !filepath.IsAbs(pattern) {
			pattern = "**/" + pattern
		}
		return doublestar.MatchUnvalidated(pattern, c.GitDir) ||
			kind == "gitdir/i" && doublestar.MatchUnvalidated(strings.ToLower(pattern), strings.ToLower(c.GitDir))
	}
	return false
}

// Bool reads a key as git does.
func (c *Config) Bool(key string, otherwise bool) bool {
	value, ok := c.Values[key]
	if !ok {
		return otherwise
	}
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(value))
}

// Parse calls set for each assignment in text.
func Parse(text string, set func(key, value string)) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	section := ""
	for text = strings.TrimLeft(text, " \t\n"); text != ""; text = strings.TrimLeft(text, " \t\n") {
		if text[0] == '[' {
			section, text = parseSection(text[1:])
			continue
		}
		end := strings.IndexAny(text+"\n", " \t\n=#;")
		key, value := strings.ToLower(text[:end]), "true"
		if text = strings.TrimLeft(text[end:], " \t"); strings.HasPrefix(text, "=") {
			value, text = parseValue(text[1:])
		} else {
			_, text, _ = strings.Cut(text, "\n")
		}
		if key != "" {
			set(section+"."+key, value)
		}
	}
}

func parseSection(text string) (section, rest string) {
	end := strings.IndexAny(text+"]", `]"`)
	section, rest = strings.ToLower(strings.TrimSpace(text[:end])), text[end:]
	if strings.HasPrefix(rest, `"`) {
		name, i := []byte{'.'}, 1
		for ; i < len(rest) && rest[i] != '"'; i++ {
			if rest[i] == '\\' && i+1 < len(rest) {
				i++
			}
			name = append(name, rest[i])
		}
		section, rest = section+string(name), rest[i:]
	}
	_, rest, _ = strings.Cut(rest, "]")
	return section, rest
}

func parseValue(text string) (value, rest string) {
	var out []byte
	quoted, kept := false, 0
	for text = strings.TrimLeft(text, " \t"); text != "" && text[0] != '\n'; text = text[1:] {
		switch c := text[0]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && len(text) > 1:
			if text = text[1:]; text[0] != '\n' {
				out = append(out, strings.NewReplacer("n", "\n", "t", "\t", "b", "\b").Replace(text[:1])...)
			}
		case !quoted && (c == '#' || c == ';'):
			_, rest, _ = strings.Cut(text, "\n")
			return string(out[:kept]), rest
		case !quoted && (c == ' ' || c == '\t'):
			out = append(out, c)
			continue
		default:
			out = append(out, c)
		}
		kept = len(out)
	}
	return string(out[:kept]), text
}

// Quote writes a value so that git reads it back unchanged.
func Quote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value) + `"`
}
