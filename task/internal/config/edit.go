package config

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/tools"
)

// Init writes and trusts a taskr.toml for the project that it detects, and returns its path and text.
func (l *Loader) Init() (path, text string, err error) {
	path, err = l.pathToEdit()
	if err != nil {
		return "", "", err
	}
	if statedir.Exists(path) {
		return "", "", problem.Refusal(path+" exists", "edit it, or remove it to start afresh")
	}
	data, err := l.suggest()
	if err != nil {
		return "", "", err
	}
	project, err := writeSettings(path, data)
	if err != nil {
		return "", "", err
	}
	return path, string(data), l.recordTrust(project)
}

// suggest returns settings with the detected gates, and the grants that their tools need to fetch packages.
func (l *Loader) suggest() ([]byte, error) {
	policy, err := l.NewPolicy(nil)
	if err != nil {
		return nil, err
	}
	found := l.detect(fromDisk(l.Repo.Root))
	user := tools.User{Env: l.User.env, Checkout: l.Repo.Root}
	var hosts []string
	var registries []settings.Registry
	for _, tool := range found.Tools {
		hosts = append(hosts, user.Hosts(tool)...)
		if tool == "npm" || tool == "pnpm" || tool == "yarn" {
			registries = user.PrivateRegistries()
		}
	}
	slices.Sort(hosts)
	agentName := ""
	if l.User.file.Agent == "" {
		agentName = installedAgent(policy)
	}
	return found.Render(agentName, slices.Compact(hosts), registries), nil
}

// Allow adds grants to the checkout's taskr.toml and keeps its comments. The file stays trusted if it was.
func (l *Loader) Allow(grants []confine.Grant) error {
	path, err := l.pathToEdit()
	if err != nil {
		return err
	}
	if _, err := l.NewPolicy(grants); err != nil {
		return err
	}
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
	if !l.isTrusted(before) {
		l.Events.Notice("the file's other grants are still to be accepted: `taskr trust`")
		return nil
	}
	return l.recordTrust(after)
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
