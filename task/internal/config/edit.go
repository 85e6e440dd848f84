package config

import (
	"os"
	"path/filepath"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// Allow adds grants to the checkout's taskr.toml and keeps its comments. The file stays trusted if it was.
func (l *Loader) Allow(grants []confine.Grant) error {
	path, err := l.pathToEdit()
	if err != nil {
		return err
	}
	policy, err := l.NewPolicy(grants)
	if err != nil {
		return err
	}
	l.warnOfExposure(policy)
	before, err := l.parseCheckout(l.Repo)
	if err != nil {
		return err
	}
	data := before.text
	for _, grant := range grants {
		value := grant.Value
		if inHome, ok := statedir.Below(l.User.Getenv("HOME"), value); ok {
			value = "~/" + inHome
		}
		data = settings.Allow(data, grant.Kind, value)
		if _, err := settings.ParseProject(path, data); err != nil {
			hint := "add " + settings.Quote(value) + " to its " + grant.Kind + " by hand, then run `taskr trust`"
			return problem.Usage("cannot add to the [sandbox] of "+path+" as it is written", hint)
		}
	}
	after, err := writeSettings(path, data)
	if err != nil {
		return err
	}
	if !l.isAccepted(before.grantLines()...) {
		l.Events.Notice("the file's other grants are still to be accepted: `taskr trust`")
		return nil
	}
	return l.accept(after.Lines()...)
}

func (l *Loader) pathToEdit() (string, error) {
	if l.Repo.Root == "" {
		return "", problem.Usage("a bare repository has no place for "+settings.Name, "change to one of its worktrees")
	}
	return filepath.Join(l.Repo.Root, settings.Name), nil
}

// writeSettings writes only what parses. An existing file keeps its mode, and a link to it stays a link.
func writeSettings(path string, data []byte) (*settings.Project, error) {
	project, err := settings.ParseProject(path, data)
	if err != nil {
		return nil, err
	}
	mode := os.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		path = statedir.ResolveLinks(path)
		mode = info.Mode()
	}
	return project, statedir.WriteFile(path, data, mode)
}
