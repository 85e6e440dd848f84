package task

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/agent"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/tools"
)

// trustFile is named after the repository and the exact grants, and holds them.
func (p *Project) trustFile(c *config) (path, content string) {
	content = p.repo.CommonDir + "\n" + strings.Join(c.Lines(), "\n") + "\n"
	return fmt.Sprintf("%s/trust/%x", p.home, sha256.Sum256([]byte(content))), content
}

func (p *Project) trusted(c *config) bool {
	path, _ := p.trustFile(c)
	return c.detected || len(c.Lines()) == 0 || exists(path)
}

func (p *Project) recordTrust(c *config) error {
	path, content := p.trustFile(c)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
}

func (p *Project) checkTrust(c *config) error {
	if p.trusted(c) {
		return nil
	}
	if p.options.Trust == nil || !p.options.Trust(c.Source.Path, c.Lines()) {
		return usage(c.Source.Path+" has grants that you have not accepted", "read its [sandbox] and [agents], then run `taskr trust`")
	}
	return p.recordTrust(c)
}

// Trust accepts the grants in the checkout's settings, and returns them.
func (p *Project) Trust() ([]string, error) {
	c, err := p.readSettings(p.repo, false)
	if err != nil || c.detected {
		return nil, err
	}
	if err := p.complete(c); err != nil {
		return nil, err
	}
	return c.Lines(), p.recordTrust(c)
}

func (p *Project) settingsPath() (string, error) {
	if p.repo.Root == "" {
		return "", usage("a bare repository has no place for "+settings.Name, "change to one of its worktrees")
	}
	return filepath.Join(p.repo.Root, settings.Name), nil
}

// Init writes and trusts settings for the project that it detects, and returns their path and text.
func (p *Project) Init() (path, text string, err error) {
	if path, err = p.settingsPath(); err != nil {
		return "", "", err
	}
	if exists(path) {
		return "", "", refusal(path+" exists", "edit it, or remove it to start afresh")
	}
	policy, err := p.newPolicy(nil)
	if err != nil {
		return "", "", err
	}
	found, user := onDisk(p.repo.Root).detect(), tools.User{Env: p.env, Checkout: p.repo.Root}
	var hosts []string
	var registries []settings.Registry
	for _, tool := range found.Tools {
		hosts = append(hosts, user.Hosts(tool)...)
		if tool == "npm" || tool == "pnpm" || tool == "yarn" {
			registries = user.PrivateRegistries()
		}
	}
	slices.Sort(hosts)
	installed := ""
	if p.user.Agent == "" {
		installed = installedAgent(policy)
	}
	data := found.Render(installed, slices.Compact(hosts), registries)
	return path, string(data), p.writeSettings(path, data, true)
}

func installedAgent(policy *confine.Policy) string {
	for _, name := range agent.Presets() {
		if _, err := policy.LookPath(name); err == nil {
			return name
		}
	}
	return ""
}

// Allow adds grants to the checkout's settings and keeps their comments. The
// file stays trusted if it was.
func (p *Project) Allow(grants []confine.Grant) error {
	path, err := p.settingsPath()
	if err != nil {
		return err
	}
	if _, err := p.newPolicy(grants); err != nil {
		return err
	}
	data, err := settings.Read(path, settings.MaxSize)
	before := &config{repo: p.repo, detected: errors.Is(err, os.ErrNotExist)}
	if before.detected {
		data, err = onDisk(p.repo.Root).detect().Render("", nil, nil), nil
	}
	if err == nil {
		before.Project, err = settings.ParseProject(path, data)
	}
	if err != nil {
		return err
	}
	for _, g := range grants {
		if rest, ok := strings.CutPrefix(g.Value, p.env["HOME"]+"/"); ok {
			g.Value = "~/" + rest
		}
		data = settings.Allow(data, g.Kind, g.Value)
		if _, err := settings.ParseProject(path, data); err != nil {
			return usage("cannot add to the [sandbox] of "+path+" as it is written", "add "+settings.Quote(g.Value)+" to its "+g.Kind+" by hand, then run `taskr trust`")
		}
	}
	if !p.trusted(before) {
		p.notice("")("the file's other grants are still to be accepted: `taskr trust`")
	}
	return p.writeSettings(path, data, p.trusted(before))
}

func (p *Project) writeSettings(path string, data []byte, trust bool) error {
	parsed, err := settings.ParseProject(path, data)
	if err != nil {
		return err
	}
	mode := os.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		path, mode = withoutLinks(path), info.Mode()
	}
	if err := replaceFile(path, data, mode); err != nil || !trust {
		return err
	}
	return p.recordTrust(&config{Project: parsed})
}
