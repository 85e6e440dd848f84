package detect

import (
	"path"
	"slices"
	"strings"
)

// A tree is a project's files, with the text of those that have been read.
type tree struct {
	names []string // sorted
	read  func(name string) ([]byte, error)
	texts map[string]string
	// packages has the package.json of each directory, which every member of a workspace asks for.
	packages map[string]packageJSON
}

// A dir is one directory of a tree. The root's path is ".".
type dir struct {
	tree *tree
	path string
}

func (d dir) isRoot() bool { return d.path == "." }

// join turns a name in the directory into a path from the root.
func (d dir) join(name string) string { return path.Join(d.path, name) }

// at returns a directory by its path from this one.
func (d dir) at(name string) dir { return dir{tree: d.tree, path: d.join(name)} }

// relative turns a path from the root into one from the directory, which must hold it.
func (d dir) relative(name string) string {
	if name == d.path {
		return "."
	}
	return strings.TrimPrefix(name, d.path+"/")
}

// holds reports whether a path from the root is the directory or lies below it.
func (d dir) holds(name string) bool {
	rest, found := strings.CutPrefix(name, d.path)
	return d.isRoot() || found && (rest == "" || rest[0] == '/')
}

// lineage returns the directory and those above it, nearest first.
func (d dir) lineage() []dir {
	if d.isRoot() {
		return []dir{d}
	}
	return append([]dir{d}, d.at("..").lineage()...)
}

// files returns the paths, from the root, of all files below the directory.
func (d dir) files() []string {
	if d.isRoot() {
		return d.tree.names
	}
	start, _ := slices.BinarySearch(d.tree.names, d.path+"/")
	end, _ := slices.BinarySearch(d.tree.names, d.path+"0") // the character after the slash
	return d.tree.names[start:end]
}

// subdirectories returns the directories directly in this one.
func (d dir) subdirectories() []dir {
	var found []dir
	for files := d.files(); len(files) > 0; {
		name, _, isBelow := strings.Cut(d.relative(files[0]), "/")
		if !isBelow {
			files = files[1:]
			continue
		}
		child := d.at(name)
		found = append(found, child)
		files = files[len(child.files()):]
	}
	return found
}

// glob returns the names of the directory's own files that match one of the patterns.
func (d dir) glob(patterns ...string) []string {
	var found []string
	for _, pattern := range patterns {
		if !strings.Contains(pattern, "*") {
			if _, exists := slices.BinarySearch(d.tree.names, d.join(pattern)); exists {
				found = append(found, pattern)
			}
			continue
		}
		for _, file := range d.files() {
			if name := d.relative(file); matches(pattern, name) {
				found = append(found, name)
			}
		}
	}
	return found
}

// has reports whether any of the files exists.
func (d dir) has(patterns ...string) bool { return len(d.glob(patterns...)) > 0 }

// inherits reports whether any of the files exists, here or further up.
func (d dir) inherits(patterns ...string) bool {
	return slices.ContainsFunc(d.lineage(), func(above dir) bool { return above.has(patterns...) })
}

// text joins those of the files that exist.
func (d dir) text(patterns ...string) string {
	var texts []string
	for _, name := range d.glob(patterns...) {
		texts = append(texts, d.tree.text(d.join(name)))
	}
	return strings.Join(texts, "\n")
}

// text returns a file without its byte-order mark and carriage returns. One that cannot be read is empty.
func (t *tree) text(name string) string {
	text, isKnown := t.texts[name]
	if !isKnown {
		text = t.textOnce(name)
		t.texts[name] = text
	}
	return text
}

// textOnce is [tree.text] for a search through many files: it does not keep them.
func (t *tree) textOnce(name string) string {
	data, err := t.read(name)
	if err != nil {
		return ""
	}
	return strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
}

// matches reports whether a name fits a pattern, in which * stands for anything but a slash.
func matches(pattern, name string) bool {
	// Most names are turned down by their ends alone, which is much faster.
	if !strings.HasSuffix(name, pattern[strings.LastIndexByte(pattern, '*')+1:]) {
		return false
	}
	matched, err := path.Match(pattern, name)
	return err == nil && matched
}

// endsIn reports whether the last elements of a path fit one of the patterns.
func endsIn(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		start := len(name)
		for range strings.Count(pattern, "/") + 1 {
			if start < 0 {
				return false
			}
			start = strings.LastIndexByte(name[:start], '/')
		}
		return matches(pattern, name[start+1:])
	})
}

// filesNamed returns the files whose names fit one of many patterns. No pattern may have a * in its extension.
func filesNamed(files, patterns []string) []string {
	byExtension := map[string][]string{}
	for _, pattern := range patterns {
		byExtension[path.Ext(pattern)] = append(byExtension[path.Ext(pattern)], pattern)
	}
	var found []string
	for _, file := range files {
		if endsIn(file, byExtension[path.Ext(file)]...) {
			found = append(found, file)
		}
	}
	return found
}

func containsAny(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// shellWord quotes a name from the project for sh, if it has to be.
func shellWord(word string) string {
	isSpecial := func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("_-./:=@+,", r) }
	if word != "" && !strings.ContainsFunc(word, isSpecial) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// slug turns a path or a script's name into a word that TOML and sh need no quotes for.
func slug(text string) string {
	const maxLength = 28 // two of them and a number make a gate's name
	words := strings.FieldsFunc(text, func(r rune) bool { return !isAlphanumeric(r) })
	for len(words) > 1 && len(strings.Join(words, "-")) > maxLength {
		words = words[1:]
	}
	joined := strings.Join(words, "-")
	return joined[:min(len(joined), maxLength)]
}

// literalPattern escapes a path for `inputs`.
func literalPattern(name string) string {
	var pattern strings.Builder
	for _, r := range name {
		if strings.ContainsRune(`\*?[]{}!`, r) {
			pattern.WriteByte('\\')
		}
		pattern.WriteRune(r)
	}
	return pattern.String()
}
