package leftout

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// installedDirs has the output by which the lack of a directory of dependencies shows.
var installedDirs = []struct{ name, symptom string }{
	{"node_modules", `Cannot find (module|package)|ERR_MODULE_NOT_FOUND|: (command )?not found`},
	{".venv", `No module named`},
	{"venv", `No module named`},
}

// pathNotes names the ignored files and the neighbours of the checkout that the command looked for.
func (f Failure) pathNotes(complaints string) []string {
	// A word of the command may be what it was to create, unless the output complains of something.
	mentioned := words(complaints)
	if complaints != "" || strings.TrimSpace(f.Output) == "" {
		mentioned = append(mentioned, words(f.script())...)
	}
	for _, dir := range installedDirs {
		if regexp.MustCompile(dir.symptom).MatchString(f.Output) {
			mentioned = append(mentioned, dir.name, filepath.Join(f.Checkout, dir.name))
		}
	}
	var notes []string
	for _, word := range mentioned {
		relative, isNear := f.fromRoot(word)
		switch {
		case !isNear || !exists(filepath.Join(f.Checkout, relative)):
		case filepath.IsLocal(relative):
			notes = append(notes, f.ignoredNote(relative))
		default:
			notes = append(notes, f.siblingNote(relative))
		}
	}
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

// fromRoot returns a path relative to the root of the checkout, if it lies there or was reached from there by "..".
func (f Failure) fromRoot(word string) (relative string, isNear bool) {
	if !filepath.IsAbs(word) {
		return filepath.Join(f.Dir, word), true
	}
	if rest, found := strings.CutPrefix(word, f.Checkout+"/"); found {
		return filepath.Clean(rest), true
	}
	if !within(filepath.Dir(f.CopyInside), word) {
		return "", false
	}
	relative, err := filepath.Rel(f.CopyInside, word)
	return relative, err == nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (f Failure) ignoredNote(path string) string {
	if exists(filepath.Join(f.Copy, path)) {
		return ""
	}
	isDir := isDirectory(filepath.Join(f.Checkout, path))
	inIt := filepath.Join(path, "file") // a rule such as "build/" matches only what is known to be a directory
	if !f.Ignores(path) && (!isDir || !f.Ignores(inIt)) {
		return ""
	}
	top, _, _ := strings.Cut(path, "/")
	if slices.Contains([]string{"node_modules", ".venv", "venv", "vendor"}, top) {
		return "your checkout has " + top + ", which git ignores, so the sandbox does not get it; install it in [setup]"
	}
	return "your checkout has " + path + ", which git ignores, so the sandbox does not get it; make it in [setup], or add it to copy under [sandbox]"
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (f Failure) siblingNote(path string) string {
	ups := ""
	for strings.HasPrefix(path, ups+"../") {
		ups += "../"
	}
	name, _, _ := strings.Cut(path[len(ups):], "/")
	sibling := filepath.Join(f.Checkout, ups, name)
	if within(sibling, f.Checkout) || strings.HasPrefix(name, ".") { // a hidden one may hold credentials
		return ""
	}
	if !f.MayRead(filepath.Join(f.Checkout, path)) {
		return ups + name + " lies outside your checkout; if it should be readable: taskr allow --read " + quote(sibling)
	}
	if f.LinksSiblings && len(ups) <= len("../../") {
		return ""
	}
	return "the sandbox has " + ups + name + " only under its full name, " + sibling
}

func quote(word string) string {
	if regexp.MustCompile(`^[\w./:@+-]+$`).MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
