package config

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/detect"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/tools"
)

// Init writes a taskr.toml for the project that it detects, and returns its path and text.
// It trusts the file, unless the checkout's .npmrc had a say in the grants: then it asks.
func (l *Loader) Init() (path, text string, err error) {
	path, err = l.pathToEdit()
	if err != nil {
		return "", "", err
	}
	if statedir.Exists(path) {
		return "", "", problem.Refusal(path+" exists", "edit it, or remove it to start afresh")
	}
	agentName, err := l.suggestAgent()
	if err != nil {
		return "", "", err
	}
	found := detect.Detect(fromDisk(l.Repo.Root).asText)
	f := &file{tools: l.User.tools().In(l.Repo.Root)}
	f.text = suggest(found, agentName, f.tools)
	f.project, err = writeSettings(path, f.text)
	if err != nil {
		return "", "", err
	}

	isUsersChoice := bytes.Equal(f.text, suggest(found, agentName, l.User.tools())) && len(l.credentialLines(f)) == 0
	if isUsersChoice || l.userAccepts(f) {
		return path, string(f.text), l.recordTrust(f)
	}
	l.Events.Notice("the checkout's .npmrc chose some of these grants, so they are not accepted; if they are right, run `taskr trust`")
	for _, line := range l.trustLines(f) {
		l.Events.Notice("  " + line)
	}
	return path, string(f.text), nil
}

// suggestAgent returns the first preset that is installed, unless the user's own file chooses an agent.
func (l *Loader) suggestAgent() (string, error) {
	policy, err := l.NewPolicy(nil)
	if err != nil || l.User.file.Agent != "" {
		return "", err
	}
	return installedAgent(policy), nil
}

// suggest returns settings with the detected gates, and the grants that their tools need to fetch packages.
func suggest(found *detect.Project, agentName string, user tools.User) []byte {
	var hosts []string
	var registries []settings.Registry
	for _, tool := range found.Tools {
		hosts = append(hosts, user.Hosts(tool)...)
		if tool == "npm" || tool == "pnpm" || tool == "yarn" {
			registries = user.PrivateRegistries()
		}
	}
	slices.Sort(hosts)
	return found.Render(agentName, slices.Compact(hosts), registries)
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
