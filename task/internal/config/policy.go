package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/layer"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/symlink"
	"github.com/taskr-dev/taskr/task/internal/tools"
	"github.com/taskr-dev/taskr/worktree"
)

// NewPolicy is the one constructor of every policy. No grant can expose taskr's
// own files or the repository's git directory, or make a checkout writable.
func (l *Loader) NewPolicy(grants []confine.Grant) (*confine.Policy, error) {
	request := l.User.request(grants)
	request.Hidden = append(request.Hidden, l.Repo.CommonDir)
	for _, checkout := range l.Repo.Checkouts() {
		request.Checkouts = append(request.Checkouts, checkout.Root)
	}
	return confine.NewPolicy(request)
}

func (u *User) request(grants []confine.Grant) confine.Request {
	return confine.Request{
		Isolation: u.isolation,
		Grants:    grants,
		Environ:   u.environ,
		Hidden:    []string{string(u.home), u.configDir},
		Limits:    u.RunLimits(),
	}
}

// BarePolicy has no grants and knows no repository. It is for trying the machine out, and never for a task's code.
func (u *User) BarePolicy() (*confine.Policy, error) { return confine.NewPolicy(u.request(nil)) }

// grantFile is the part of a settings file that grants something.
type grantFile struct {
	grants settings.Grants
	source settings.Source
	// isUsers marks the user's own file, which serves every repository.
	isUsers bool
}

func (c *Config) grantFiles() []grantFile { return grantFiles(c.user, c.project) }

// grantFiles returns the user's file and then the checkout's, which outranks it.
func grantFiles(user *User, project *settings.Project) []grantFile {
	return []grantFile{
		{grants: user.file.Grants, source: user.file.Source, isUsers: true},
		{grants: project.Grants, source: project.Source},
	}
}

func (f grantFile) policyGrants() []confine.Grant {
	var grants []confine.Grant
	add := func(kind string, values []string) {
		for _, value := range values {
			grants = append(grants, confine.Grant{Kind: kind, Value: value, Origin: f.source.Path})
		}
	}
	sandbox := f.grants.Sandbox
	add("read", sandbox.Read)
	add("write", sandbox.Write)
	add("network", sandbox.Network)
	add("env", sandbox.Env)
	return grants
}

func (f grantFile) checkCaches() error {
	known := tools.Names()
	for _, name := range f.grants.Sandbox.Caches {
		if !slices.Contains(known, name) {
			return f.source.Fault("sandbox.caches", fmt.Sprintf("unknown cache %q", name), "use "+strings.Join(known, ", "))
		}
	}
	return nil
}

// expandHome returns a granted path with the user's home in place of a leading "~".
func (u *User) expandHome(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~"); inHome {
		return u.env["HOME"] + rest
	}
	return path
}

// checkLinksToGrants refuses a grant that is reached through a link which
// confined code may write. That code would choose what the next run is granted.
func (c *Config) checkLinksToGrants() error {
	writable := c.user.sandboxesWrite(c.grantFiles())
	for _, from := range c.grantFiles() {
		for _, grant := range from.policyGrants() {
			if grant.Kind != "read" && grant.Kind != "write" {
				continue
			}
			route := symlink.Follow("/", c.user.expandHome(grant.Value))
			if link, found := route.LinkIn(writable); found {
				text := fmt.Sprintf("%s grant %q: it leads through the link %s, which confined code may write", grant.Kind, grant.Value, link)
				return from.source.Fault("sandbox."+grant.Kind, text, "remove the link, or grant the place that it should lead to")
			}
		}
	}
	return nil
}

// locateGrant gives a refused grant its file and line.
func (c *Config) locateGrant(err error) error {
	refused, ok := errors.AsType[*confine.GrantError](err)
	if !ok {
		return err
	}
	for _, from := range c.grantFiles() {
		for _, grant := range from.policyGrants() {
			if grant.Value == refused.Value {
				key := "sandbox." + strings.TrimSuffix(refused.Kind, " grant")
				return from.source.Fault(key, refused.Error(), refused.Remedy)
			}
		}
	}
	return err
}

const gitConfigFile = ".config/git/config"

// Layout returns what the sandboxes of agent, setup and gates have in common, around one's own places.
func (c *Config) Layout(places statedir.Sandbox) (confine.Layout, error) {
	return c.layoutSeenAt(places, places)
}

// layoutSeenAt is Layout for commands that see the places under the names of others.
func (c *Config) layoutSeenAt(places, seen statedir.Sandbox) (confine.Layout, error) {
	layout, err := c.withTools(confine.Layout{Dir: seen.Work(), Home: seen.Home(), State: places.Layers(), Original: c.checkout.Root})
	if err != nil {
		return layout, err
	}
	c.tools.KeepModulesPrivate(&layout, tools.GoSandbox{InheritsProxy: c.grantsVariable("GOPROXY")})
	c.tools.PreferOwnPrograms(&layout)
	for _, name := range c.tools.NPMLoginVariables() {
		if !c.grantsVariable(name) {
			layout.Env = slices.Insert(layout.Env, 0, name+"=")
		}
	}
	if seen != places {
		layout.Dir = places.Work()
		layout.Alias = seen.Work()
		layout.Home = places.Home()
		layout.HomeAlias = seen.Home()
	}
	return layout, nil
}

func (c *Config) grantsVariable(name string) bool {
	return slices.ContainsFunc(c.policy.Grants(), func(g confine.Grant) bool { return g.Kind == "env" && g.Value == name })
}

func (c *Config) withTools(layout confine.Layout) (confine.Layout, error) {
	layout.Files = map[string]string{
		gitConfigFile:               c.checkout.IdentityConfig(),
		".config/go/telemetry/mode": "off", // or each new home starts an uploader
	}
	for _, from := range c.grantFiles() {
		for _, name := range from.grants.Sandbox.Caches {
			c.tools.Warm(name, &layout)
		}
	}
	for _, r := range registries(c.grantFiles()) {
		if err := c.tools.Connect(r.name, r.settings, &layout); err != nil {
			return layout, r.fault(err)
		}
	}
	c.tools.ChooseVersions(&layout)
	c.tools.AddInstalled(&layout)
	c.tools.PreferTree(&layout, c.installedCopies(), c.grantsVariable)
	return layout, nil
}

// ToolSettings returns what every sandbox is told of caches and registries, as a
// text that is the same for all sandboxes. Its digest is in stored pass keys, so its form may not change.
func (c *Config) ToolSettings() (string, error) {
	layout, err := c.withTools(confine.Layout{Home: "/home"})
	if err != nil {
		return "", err
	}
	delete(layout.Files, gitConfigFile)
	text := fmt.Sprint(layout.Caches, layout.Env, layout.Files, layout.MavenSettings)
	text += layout.NodeCertificates
	for _, endpoint := range layout.Endpoints {
		text += endpoint.Upstream.String()
	}
	return text, nil
}

// TaskLayout is [Config.Layout] for a directory in which git is to work, and
// whose commands are told the task and the attempt that they belong to.
// The layer that the mark names must stay open while they run.
func (c *Config) TaskLayout(places statedir.Sandbox, mark layer.Mark, git worktree.Access, task string, attempt int) (confine.Layout, error) {
	seen := places
	if mark.HasFixedPaths && c.policy.Isolation() == confine.Full {
		seen = statedir.FixedPaths
	}
	layout, err := c.layoutSeenAt(places, seen)
	if err != nil {
		return layout, err
	}
	if mark.Layer != "" {
		layout.LowerState = c.stateDir.SharedLayer(mark.Layer).Gates().Sandbox().Layers()
	}
	layout.Write = append(layout.Write, git.Write...)
	layout.Read = append(layout.Read, git.Read...)
	for target, source := range git.Pointers {
		layout.Pins = append(layout.Pins, confine.Pin{Source: source, Target: target})
	}
	layout.Env = append(layout.Env, "TASKR_TASK="+task, fmt.Sprint("TASKR_ATTEMPT=", attempt))
	return layout, nil
}

// Describe lists all that a run in a sandbox may read, write and reach.
func (c *Config) Describe(places statedir.Sandbox) ([]confine.Grant, error) {
	layout, err := c.Layout(places)
	if err != nil {
		return nil, err
	}
	grants := c.policy.Grants()
	add := func(kind, value, origin string) {
		grants = append(grants, confine.Grant{Kind: kind, Value: value, Origin: origin})
	}
	add("write", layout.Dir, "the worktree")
	add("write", layout.Home, "the private home")
	add("write", places.GitDir(), "the private git directory")
	add("write", "$TMPDIR", "private to each run")
	add("read", filepath.Join(c.checkout.CommonDir, "objects"), "the repository's history")
	for _, cache := range layout.Caches {
		add("read", cache.Source, "caches")
	}
	for _, path := range c.CopyPaths() {
		add("copy", path, "copy")
	}
	for _, r := range registries(c.grantFiles()) {
		credential, err := c.tools.Credential(r.settings)
		if err != nil {
			return nil, r.fault(err)
		}
		add("network", r.settings.URL, "registries: reads only, with the token added outside")
		add("credential", r.settings.URL, credential.Source)
	}
	return grants, nil
}
