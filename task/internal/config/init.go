package config

import (
	"bytes"
	"slices"

	"github.com/taskr-dev/taskr/task/internal/detect"
	"github.com/taskr-dev/taskr/task/internal/problem"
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
		return "", "", problem.Refusal(path+" exists", "edit it, or remove it to start afresh; `taskr init --print` shows what is detected")
	}
	suggested, err := l.newSuggestion()
	if err != nil {
		return "", "", err
	}
	f := &file{tools: l.User.tools().In(l.Repo.Root)}
	f.text = suggested.render(f.tools)
	f.project, err = writeSettings(path, f.text)
	if err != nil {
		return "", "", err
	}

	isUsersChoice := bytes.Equal(f.text, suggested.render(l.User.tools())) && len(l.credentialLines(f)) == 0
	if isUsersChoice || l.userAccepts(f) {
		return path, string(f.text), l.recordTrust(f)
	}
	l.Events.Notice("the checkout's .npmrc chose some of these grants, so they are not accepted; if they are right, run `taskr trust`")
	for _, line := range l.trustLines(f) {
		l.Events.Notice("  " + line)
	}
	return path, string(f.text), nil
}

// Suggest returns what [Loader.Init] would, and neither writes nor trusts anything.
func (l *Loader) Suggest() (path, text string, err error) {
	path, err = l.pathToEdit()
	if err != nil {
		return "", "", err
	}
	suggested, err := l.newSuggestion()
	if err != nil {
		return "", "", err
	}
	return path, string(suggested.render(l.User.tools().In(l.Repo.Root))), nil
}

// A suggestion is a settings file but for the addresses of its registries.
type suggestion struct {
	found *detect.Project
	gaps  detect.Gaps
	// agent is the first preset that is installed, unless the user's own file chooses one.
	agent string
}

// newSuggestion detects the project, and tells the user what its gates leave out.
func (l *Loader) newSuggestion() (suggestion, error) {
	policy, err := l.NewPolicy(nil)
	if err != nil {
		return suggestion{}, err
	}
	isInstalled := func(program string) bool {
		_, err := policy.LookPath(program)
		return err == nil
	}
	found, err := detectCheckout(l.Repo, detect.Options{Installed: isInstalled})
	if err != nil {
		return suggestion{}, err
	}
	s := suggestion{found: found, gaps: found.Audit()}
	if l.User.file.Agent == "" {
		s.agent = installedAgent(policy)
	}
	for _, note := range s.gaps.Notes {
		l.Events.Notice(note)
	}
	return s, nil
}

// render returns settings with the detected gates, and the grants that their tools need to fetch packages.
func (s suggestion) render(user tools.User) []byte {
	extras := detect.Extras{Agent: s.agent, Hosts: slices.Clone(s.found.Hosts), Gaps: s.gaps}
	for _, tool := range s.found.Tools {
		extras.Hosts = append(extras.Hosts, user.Hosts(tool)...)
		if slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, tool) {
			extras.Registries = user.PrivateRegistries()
		}
	}
	slices.Sort(extras.Hosts)
	extras.Hosts = slices.Compact(extras.Hosts)
	return s.found.Render(extras)
}
