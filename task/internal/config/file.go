package config

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/detect"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/tools"
)

// file is a parsed taskr.toml.
type file struct {
	project *settings.Project
	text    []byte
	// detected is set if there is no such file, and text is what detection suggests.
	detected bool
	// tools has the checkout's settings for package managers, as they were when the file was read.
	tools tools.User
}

// readFunc reads a file of a checkout or of a revision.
type readFunc func(name string) ([]byte, error)

func (l *Loader) readFile(checkout *gitsafe.Repo) (*file, error) {
	// While git is merging, the file on disk may already be the other branch's, so HEAD's counts.
	operation := checkout.Busy()
	bringsChanges := operation != "" && operation != "bisect"
	merging := l.Merging || bringsChanges || statedir.Exists(filepath.Join(checkout.GitDir, "SQUASH_MSG"))
	if l.Revision == "" && checkout.Root != "" && !merging {
		return l.parseCheckout(checkout)
	}
	store, err := checkout.OpenStore("")
	if err != nil {
		return nil, err
	}
	defer store.Close()
	if l.Revision == "" && hasUntrackedSettings(checkout, store) {
		return l.parseCheckout(checkout)
	}
	revision := cmp.Or(l.Revision, "HEAD")
	_, tree, err := history.Resolve(store, revision)
	if err != nil {
		return nil, err
	}
	return l.parse(revision+":"+settings.Name, fromTree(store, tree), func() (*detect.Project, error) { return detectTree(store, tree) })
}

// hasUntrackedSettings reports whether the checkout's file is one that no merge can have written.
func hasUntrackedSettings(checkout *gitsafe.Repo, store *gitsafe.Store) bool {
	if checkout.Root == "" || !statedir.Exists(filepath.Join(checkout.Root, settings.Name)) {
		return false
	}
	index, err := store.ReadIndex(checkout.IndexPath(false))
	if err != nil {
		return false // then HEAD's file counts, which is the safe side
	}
	return !slices.ContainsFunc(index, func(e gitsafe.IndexEntry) bool { return e.Name == settings.Name })
}

func (l *Loader) parseCheckout(checkout *gitsafe.Repo) (*file, error) {
	find := func() (*detect.Project, error) { return detectCheckout(checkout, detect.Options{Offline: true}) }
	read := func(name string) ([]byte, error) {
		return settings.Read(filepath.Join(checkout.Root, name), settings.MaxSize)
	}
	return l.parse(filepath.Join(checkout.Root, settings.Name), read, find)
}

// parse reads taskr.toml, which messages are to call path. If there is none, it uses what find detects.
func (l *Loader) parse(path string, read readFunc, find func() (*detect.Project, error)) (*file, error) {
	text, err := read(settings.Name)
	f := &file{text: text}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		found, err := find()
		if err != nil {
			return nil, err
		}
		f.detected = true
		f.text = found.Render(detect.Extras{})
	case err != nil:
		return nil, err
	case len(text) > settings.MaxSize:
		return nil, problem.Usage(path+" is over the limit of 1 MiB", "shorten it")
	}
	f.project, err = settings.ParseProject(path, f.text)
	if err != nil {
		return nil, err
	}
	for _, note := range f.project.Source.Notes {
		l.Events.Notice(note)
	}
	return f, nil
}

func fromTree(store *gitsafe.Store, tree gitsafe.Hash) readFunc {
	return func(name string) ([]byte, error) {
		entry, err := store.Lookup(tree, name)
		if err != nil {
			return nil, err
		}
		if !entry.Mode.IsFile() {
			return nil, fs.ErrNotExist
		}
		return store.Blob(entry.Hash)
	}
}
