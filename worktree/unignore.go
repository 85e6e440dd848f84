package worktree

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/dirfd"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
)

// Unignoring lists the changes to .gitignore files after which a snapshot would
// take in a file of the directory that is ignored today, such as a .env. The
// changes are to the tree tracked.
func Unignoring(c Config, tracked gitsafe.Hash, changes []gitsafe.Change) ([]string, error) {
	oldTexts := map[string]string{}
	newTexts := map[string]string{}
	var suspects []string
	for _, change := range changes {
		if path.Base(change.Path) != ".gitignore" {
			continue
		}
		oldText, err := c.ruleText(change.From)
		if err != nil {
			return nil, fmt.Errorf("read the old %s: %w", change.Path, err)
		}
		newText, err := c.ruleText(change.To)
		if err != nil {
			return nil, fmt.Errorf("read the new %s: %w", change.Path, err)
		}
		oldTexts[change.Path] = oldText
		newTexts[change.Path] = newText
		appended, keepsOld := strings.CutPrefix(newText, oldText)
		if !keepsOld || strings.Contains(appended, "!") {
			suspects = append(suspects, change.Path)
		}
	}
	if len(suspects) == 0 {
		return nil, nil
	}

	top, err := dirfd.Open(c.Path)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	search := exposureSearch{config: c, tracked: tracked, before: c.ignoresWith(top, oldTexts), after: c.ignoresWith(top, newTexts)}
	var exposing []string
	for _, file := range suspects {
		if search.findsIn(path.Dir(file)) {
			exposing = append(exposing, file)
		}
	}
	return exposing, nil
}

// ruleText returns the text of an ignore file, with a final newline. A link has none, as for git.
func (c Config) ruleText(entry gitsafe.Entry) (string, error) {
	if !entry.Mode.IsFile() {
		return "", nil
	}
	text, err := c.Store.Blob(entry.Hash)
	if len(text) > maxRuleFileSize {
		return "", nil // a snapshot would not read it either
	}
	return strings.TrimSuffix(string(text), "\n") + "\n", err
}

// ignoresWith returns the directory's ignore rules, with texts in the place of some of its files.
func (c Config) ignoresWith(top dirfd.Dir, texts map[string]string) *pattern.Ignores {
	return pattern.NewIgnores(c.Repo.Settings().Excludes, func(file string) string {
		if text, replaced := texts[file]; replaced {
			return text
		}
		return readText(top, file)
	})
}

// An exposureSearch looks for an untracked file that only the first of two sets of rules ignores.
type exposureSearch struct {
	config        Config
	tracked       gitsafe.Hash
	before, after *pattern.Ignores
}

func (s exposureSearch) findsIn(dir string) (found bool) {
	// What cannot be read is passed over, so the walk does not fail.
	_ = fs.WalkDir(os.DirFS(s.config.Path), dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, name == ".":
			return nil
		case entry.IsDir() && (entry.Name() == ".git" || s.after.Excludes(name, pattern.Directory)):
			return fs.SkipDir
		case entry.IsDir() || !s.exposes(name):
			return nil
		}
		found = true
		return fs.SkipAll
	})
	return found
}

func (s exposureSearch) exposes(file string) bool {
	if !s.before.Excludes(file, pattern.File) || s.after.Excludes(file, pattern.File) {
		return false
	}
	entry, err := s.config.Store.Lookup(s.tracked, file)
	return err != nil || entry.Mode == 0
}
