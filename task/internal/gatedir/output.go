package gatedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// clockSlack is more than a file's ctime can lag behind the clock.
const clockSlack = 20 * time.Millisecond

// An outputList holds, by directory, the ignored files that one gate has made.
type outputList map[string]outputDir

type outputDir struct {
	Names []string
	// Ctime is the directory's. While that stays, no name has gone, so a large
	// output takes one system call for each directory. It is zero if it was too recent to tell.
	Ctime int64
}

// NoteOutput lists the ignored files that have changed since a gate started, and
// those of its earlier runs that are still there, which a build tool leaves alone.
func (c *checkout) NoteOutput(gate string, started time.Time) error {
	c.neededStrays = map[string]bool{}
	for _, stray := range c.worktree().Strays() {
		c.neededStrays[stray] = true
	}
	ignored, err := c.worktree().Ignored()
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(c.workPath())
	if err != nil {
		return err
	}
	defer root.Close()

	search := outputSearch{since: started.Add(-clockSlack).UnixNano(), earlier: map[string]bool{}, found: outputList{}}
	earlier, _ := c.readOutputList(gate) // without one, only this run's files are known
	for dir, output := range earlier {
		for _, name := range output.Names {
			search.earlier[path.Join(dir, name)] = true
		}
	}
	for _, name := range ignored {
		if path.Base(name) != ".git" {
			search.visitIgnored(root, name)
		}
	}
	return c.writeOutputList(gate, search.found)
}

// An outputSearch walks the ignored files. It passes over what it cannot read,
// or what another gate removes meanwhile.
type outputSearch struct {
	since   int64
	earlier map[string]bool
	found   outputList
}

func (s *outputSearch) visitIgnored(root *os.Root, name string) {
	parent, err := root.OpenFile(path.Dir(name), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	defer parent.Close()
	s.visit(parent, name, 0)
}

// maxOutputDepth bounds the directories that a search holds open.
const maxOutputDepth = 64

// visit looks at a path in its open directory, and follows no link.
func (s *outputSearch) visit(parent *os.File, name string, depth int) {
	var stat unix.Stat_t
	if err := unix.Fstatat(int(parent.Fd()), path.Base(name), &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return
	}
	if stat.Ctim.Nano() >= s.since || s.earlier[name] {
		output := s.found[path.Dir(name)]
		output.Names = append(output.Names, path.Base(name))
		s.found[path.Dir(name)] = output
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR || depth == maxOutputDepth {
		return
	}
	fd, err := unix.Openat(int(parent.Fd()), path.Base(name), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	isSettled := time.Since(time.Unix(stat.Ctim.Unix())) > clockSlack
	children, _ := dir.Readdirnames(0)
	for _, child := range children {
		s.visit(dir, name+"/"+child, depth+1)
	}
	if output, found := s.found[name]; found && isSettled {
		output.Ctime = stat.Ctim.Nano()
		s.found[name] = output
	}
}

// HasOutput reports whether every file on a gate's list is still there. No gate may be running.
func (c *checkout) HasOutput(gate string) bool {
	list, err := c.readOutputList(gate)
	if err != nil {
		// The first release kept no lists.
		return errors.Is(err, fs.ErrNotExist)
	}
	for dir, output := range list {
		if !output.isIn(c.workPath() + "/" + dir) {
			return false
		}
	}
	return true
}

// isIn reads only the status of files, so a link in the path can disclose nothing.
func (o outputDir) isIn(dir string) bool {
	var stat unix.Stat_t
	if err := unix.Lstat(dir, &stat); err != nil {
		return false
	}
	if stat.Ctim.Nano() == o.Ctime {
		return true
	}
	return !slices.ContainsFunc(o.Names, func(name string) bool { return !statedir.Exists(filepath.Join(dir, name)) })
}

// A name may hold any byte but NUL and the slash. So a stored list has two
// NUL-terminated fields for each directory: its path, and CTIME/NAME/NAME.

func (c *checkout) readOutputList(gate string) (outputList, error) {
	data, err := os.ReadFile(c.path.OutputList(gate))
	if err != nil {
		return nil, err
	}
	list := outputList{}
	for fields := strings.Split(string(data), "\x00"); len(fields) >= 2; fields = fields[2:] {
		words := strings.Split(fields[1], "/")
		ctime, err := strconv.ParseInt(words[0], 10, 64)
		if err != nil {
			return nil, fmt.Errorf("read the list of the output of %s: %w", gate, err)
		}
		list[fields[0]] = outputDir{Ctime: ctime, Names: words[1:]}
	}
	return list, nil
}

func (c *checkout) writeOutputList(gate string, list outputList) error {
	var data []byte
	for dir, output := range list {
		data = fmt.Appendf(data, "%s\x00%d/%s\x00", dir, output.Ctime, strings.Join(output.Names, "/"))
	}
	file := c.path.OutputList(gate)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return statedir.WriteFile(file, data, 0o600)
}

// Rewind restores the checkout, and removes the stray files that no needed gate left.
func (c *checkout) Rewind() error {
	// The tracked files go first, since they include the rules on what is ignored.
	if err := c.Restore(); err != nil {
		return err
	}
	if _, err := c.worktree().Drift(); err != nil {
		return err
	}
	root, err := os.OpenRoot(c.workPath())
	if err != nil {
		return err
	}
	defer root.Close()
	for _, stray := range c.worktree().Strays() {
		if c.neededStrays[stray] {
			continue
		}
		if err := removeStray(root, stray); err != nil {
			return fmt.Errorf("remove %s: %w", stray, err)
		}
	}
	return nil
}

// removeStray also removes the directories that it leaves empty.
func removeStray(root *os.Root, name string) error {
	err := root.Remove(name)
	if errors.Is(err, fs.ErrPermission) {
		_ = root.Chmod(path.Dir(name), 0o755) // if this fails, so does the removal
		err = root.Remove(name)
	}
	if err != nil {
		return err
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if root.Remove(dir) != nil {
			break // it is not empty
		}
	}
	return nil
}
