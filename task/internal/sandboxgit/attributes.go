package sandboxgit

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// Driver is a merge driver that a path's attributes ask for. It is a program of
// the user's, which taskr does not run: git merges the path as text instead.
type Driver struct {
	Path string `json:"path"`
	Name string `json:"name"`
}

func (d Driver) String() string {
	return d.Path + " asks for the merge driver " + d.Name + ", which taskr does not run; it is merged as plain text"
}

// attributes gives git in a session the attributes of a merge, which can name its built-in drivers.
type attributes struct {
	session *session
	// mentionMerge is set if any of them may name a driver.
	mentionMerge bool
}

// write takes them from the side that is merged into, as git merge does.
func (a *attributes) write(settings gitsafe.Settings, ours, theirs gitsafe.Hash) error {
	a.mentionMerge = strings.Contains(settings.InfoAttributes, "merge=")
	if err := a.writeFile(a.globalFile(), []byte(settings.GlobalAttributes)); err != nil {
		return err
	}
	ourTree, err := history.TreeOf(a.session.store, ours)
	if err != nil {
		return err
	}
	theirTree, err := history.TreeOf(a.session.store, theirs)
	if err != nil {
		return err
	}
	return a.writeBelow(a.session.dir, ourTree, theirTree)
}

func (a *attributes) globalFile() string {
	return filepath.Join(a.session.dir, ".git", "global-attributes")
}

// environment makes git read them. Git before 2.40 knows no GIT_ATTR_SOURCE, and needs the files.
func (a *attributes) environment() []string {
	return []string{"GIT_ATTR_SOURCE=HEAD", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.attributesFile", "GIT_CONFIG_VALUE_0=" + a.globalFile()}
}

// writeBelow writes our .gitattributes files in the directories where the two sides differ.
func (a *attributes) writeBelow(dir string, ours, theirs gitsafe.Hash) error {
	store := a.session.store
	ourEntries, err := store.Tree(ours)
	if err != nil {
		return err
	}
	theirEntries, err := store.Tree(theirs)
	if err != nil {
		return err
	}
	theirDirs := map[string]gitsafe.Hash{}
	for _, entry := range theirEntries {
		if entry.Mode == gitsafe.Dir {
			theirDirs[entry.Name] = entry.Hash
		}
	}
	for _, entry := range ourEntries {
		path := filepath.Join(dir, entry.Name)
		switch {
		case entry.Name == ".gitattributes" && entry.Mode.IsFile():
			err = a.writeBlob(path, entry.Hash)
		case entry.Mode == gitsafe.Dir && entry.Hash != theirDirs[entry.Name]:
			err = a.writeBelow(path, entry.Hash, theirDirs[entry.Name])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *attributes) writeBlob(path string, blob gitsafe.Hash) error {
	data, err := a.session.store.Blob(blob)
	if err != nil {
		return err
	}
	return a.writeFile(path, data)
}

func (a *attributes) writeFile(path string, data []byte) error {
	a.mentionMerge = a.mentionMerge || bytes.Contains(data, []byte("merge="))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// drivers returns those that some paths ask for, other than git's own.
func (a *attributes) drivers(ctx context.Context, paths []string) ([]Driver, error) {
	if !a.mentionMerge || len(paths) == 0 {
		return nil, nil
	}
	var output bytes.Buffer
	command := confine.Command{Stdin: strings.NewReader(strings.Join(paths, "\x00") + "\x00"), Stdout: &output, Env: a.environment()}
	if _, err := a.session.run(ctx, command, "check-attr", "--stdin", "-z", "merge"); err != nil {
		return nil, err
	}
	builtIn := []string{"unspecified", "set", "unset", "text", "binary", "union"}
	var drivers []Driver
	// Each answer is a path, the attribute's name and its value.
	for answer := range slices.Chunk(strings.Split(output.String(), "\x00"), 3) {
		if len(answer) == 3 && !slices.Contains(builtIn, answer[2]) {
			drivers = append(drivers, Driver{Path: answer[0], Name: answer[2]})
		}
	}
	return drivers, nil
}
