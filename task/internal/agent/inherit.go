package agent

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/task/internal/symlink"
)

// The limits of what a task gets a copy of.
const (
	maxCopiedBytes = 256 << 20
	maxCopiedFiles = 20_000
	// maxImportDepth is that of Claude Code and Gemini CLI.
	maxImportDepth = 5
)

// An inheritance is a file or directory of the user's that each task gets a copy of.
type inheritance struct {
	from string
	// to is its name below the agent's state.
	to   string
	mode fs.FileMode
	// text, if set, takes the place of the file's own content.
	text string
}

// inherit gives a task a copy of a file or directory, if that exists.
func (o *ownSetup) inherit(from, to string) {
	o.inherited = append(o.inherited, inheritance{from: o.consult(from), to: to})
}

// inheritEach is inherit for some names in one directory.
func (o *ownSetup) inheritEach(fromDir, toDir string, names ...string) {
	for _, name := range names {
		o.inherit(filepath.Join(fromDir, name), filepath.Join(toDir, name))
	}
}

// inheritInstructions is inherit for Markdown in which @PATH imports another
// file. Each import is copied to importsDir, and its mention leads to the copy.
func (o *ownSetup) inheritInstructions(from, to, importsDir string) {
	importer := importer{own: o, dir: importsDir, copies: map[string]string{}}
	root := inheritance{from: o.consult(from), to: to}
	for _, file := range o.expand([]inheritance{root}) {
		importer.add(file, 0)
	}
}

type importer struct {
	own *ownSetup
	dir string
	// copies maps the files that have been taken to their names in the state.
	copies map[string]string
}

// add takes one file with its imports.
func (im importer) add(file inheritance, depth int) {
	im.copies[file.from] = file.to
	data, err := readRegular(file.from)
	if err == nil && depth < maxImportDepth && strings.Contains(string(data), "@") {
		file.text = im.rewrite(string(data), file, depth)
	}
	im.own.inherited = append(im.own.inherited, file)
}

func (im importer) rewrite(text string, file inheritance, depth int) string {
	// Code is matched only so that it is passed over.
	mention := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`|" + `(?:^|\s)@(?:\\ |[^\s#])+`)
	return mention.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "`") {
			return match
		}
		space, name, _ := strings.Cut(match, "@")
		copied, found := im.find(strings.ReplaceAll(name, `\ `, " "), file.from, depth)
		if !found {
			return match
		}
		toTop := strings.Repeat("../", strings.Count(file.to, "/"))
		return space + "@./" + toTop + copied
	})
}

// find takes the file that another one imports, and returns the name of its copy.
func (im importer) find(name, importing string, depth int) (copied string, found bool) {
	for _, file := range []string{symlink.Follow("/", importing).End, importing} {
		path := im.own.consult(im.own.resolve(filepath.Dir(file), name))
		if copied, found := im.copies[path]; found && strings.HasPrefix(copied, im.dir) {
			return copied, true
		}
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if _, isCycle := im.copies[path]; isCycle || !im.own.mayCopy(path) {
			return "", false
		}
		// The number keeps apart files of one name. The extension tells the agent that it is text.
		plain := regexp.MustCompile(`[^\w.-]`).ReplaceAllString(filepath.Base(path), "_")
		copied = filepath.Join(im.dir, fmt.Sprint(len(im.copies), "-", plain))
		im.add(inheritance{from: path, to: copied}, depth+1)
		return copied, true
	}
	return "", false
}

// mayCopy reports whether a path that exists is the user's own choice, and notes it if not.
func (o *ownSetup) mayCopy(path string) bool {
	if o.host.mayFollow(path) && !o.host.isWritable(path) {
		return true
	}
	o.omit(path, "a task could have made it, or a link on the way to it")
	return false
}

// expand lists the regular files of some inheritances, and notes what it leaves out.
func (o *ownSetup) expand(roots []inheritance) []inheritance {
	w := walk{own: o}
	for _, root := range roots {
		w.visit(root, nil)
	}
	return w.files
}

type walk struct {
	own   *ownSetup
	files []inheritance
	bytes int64
}

// visit follows links. Above are the directories that it is in, by which it knows a cycle.
func (w *walk) visit(entry inheritance, above []fs.FileInfo) {
	info, err := os.Stat(entry.from)
	if err != nil || !w.own.mayCopy(entry.from) {
		return
	}
	isAbove := func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }
	switch {
	case len(w.files) >= maxCopiedFiles, w.bytes+info.Size() > maxCopiedBytes:
		w.own.omit(entry.from, fmt.Sprintf("a task gets at most %d files and %d MiB", maxCopiedFiles, maxCopiedBytes>>20))
	case info.Mode().IsRegular():
		entry.mode = info.Mode().Perm()
		w.bytes += info.Size()
		w.files = append(w.files, entry)
	case info.IsDir() && !slices.ContainsFunc(above, isAbove):
		w.visitChildren(entry, append(above, info))
	}
}

func (w *walk) visitChildren(dir inheritance, above []fs.FileInfo) {
	children, err := os.ReadDir(dir.from)
	if err != nil {
		w.own.omit(dir.from, "it cannot be read")
	}
	for _, child := range children {
		from := filepath.Join(dir.from, child.Name())
		if strings.HasPrefix(child.Name(), ".") {
			w.own.omit(from, "a name that begins with a dot may hold secrets")
			continue
		}
		w.visit(inheritance{from: from, to: filepath.Join(dir.to, child.Name())}, above)
	}
}

// copyInto writes a regular file into a new state directory. One that cannot be read is left out.
func (file inheritance) copyInto(state string) error {
	var content io.Reader = strings.NewReader(file.text)
	if file.text == "" {
		source, err := openRegular(file.from)
		if err != nil {
			return nil //nolint:nilerr // the agent could not read it either
		}
		defer source.Close()
		content = source
	}
	path := filepath.Join(state, file.to)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	copied, err := os.Create(path)
	if err != nil {
		return err
	}
	defer copied.Close()
	if _, err := io.Copy(copied, content); err != nil {
		return err
	}
	if err := copied.Chmod(file.mode | 0o600); err != nil {
		return err
	}
	return copied.Close()
}
