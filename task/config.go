package task

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/detect"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/tools"
)

// A config is a checkout's settings, joined with the user's and checked.
type config struct {
	*settings.Project
	repo     *gitsafe.Repo
	detected bool

	policy *confine.Policy
	agents map[string]settings.Agent
	copies []copied

	announce sync.Once
	onBase   sync.Map // gates' statuses, by base and name
}

// files reads the root of a checkout or of a revision.
type files func(name string) ([]byte, error)

func (f files) detect() *detect.Project {
	return detect.Detect(func(name string) (string, bool) { data, err := f(name); return string(data), err == nil })
}

func onDisk(root string) files {
	return func(name string) ([]byte, error) {
		const lockFiles = 64 << 20
		if name == settings.Name {
			return settings.Read(filepath.Join(root, name), settings.MaxSize)
		}
		return settings.Read(filepath.Join(root, name), lockFiles)
	}
}

func inRevision(store *gitsafe.Store, revision string) (files, error) {
	_, tree, err := resolveTree(store, revision)
	return func(name string) ([]byte, error) {
		e, err := store.Lookup(tree, name)
		if err != nil || !e.Mode.IsFile() {
			return nil, cmp.Or(err, os.ErrNotExist)
		}
		return store.Blob(e.Hash)
	}, err
}

func resolveTree(store *gitsafe.Store, revision string) (commit, tree gitsafe.Hash, err error) {
	if commit, err = store.Resolve(revision); err != nil {
		return commit, tree, err
	}
	c, err := store.Commit(commit)
	return commit, c.Tree, err
}

// readSettings checks neither trust nor grants. While git is merging, the file
// on disk may already be the other branch's, so HEAD's counts.
func (p *Project) readSettings(repo *gitsafe.Repo, merging bool) (*config, error) {
	read, path, revision := onDisk(repo.Root), filepath.Join(repo.Root, settings.Name), p.options.SettingsFrom
	if revision != "" || repo.Root == "" || merging || repo.Busy() != "" || exists(repo.GitDir+"/SQUASH_MSG") {
		store, err := repo.OpenStore("")
		if err != nil {
			return nil, err
		}
		defer store.Close()
		if revision != "" || !untrackedSettings(repo, store) {
			revision = cmp.Or(revision, "HEAD")
			if read, err = inRevision(store, revision); err != nil {
				return nil, err
			}
			path = revision + ":" + settings.Name
		}
	}
	c := &config{repo: repo}
	data, err := read(settings.Name)
	if c.detected = errors.Is(err, os.ErrNotExist); c.detected {
		data, err = read.detect().Render("", nil, nil), nil
	}
	if err == nil && len(data) > settings.MaxSize {
		err = usage(path+" is over the limit of 1 MiB", "shorten it")
	}
	if err == nil {
		c.Project, err = settings.ParseProject(path, data)
	}
	return c, err
}

// untrackedSettings reports whether the file is one that no merge can have written.
func untrackedSettings(repo *gitsafe.Repo, store *gitsafe.Store) bool {
	index, err := store.ReadIndex(repo.IndexPath(false))
	return err == nil && repo.Root != "" && exists(filepath.Join(repo.Root, settings.Name)) &&
		!slices.ContainsFunc(index, func(e gitsafe.IndexEntry) bool { return e.Name == settings.Name })
}

// config returns a checkout's trusted settings, as they were when first asked for.
func (p *Project) config(repo *gitsafe.Repo) (*config, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.configs[repo.GitDir]; c != nil {
		return c, nil
	}
	c, err := p.loadConfig(repo, false)
	if err == nil {
		p.configs[repo.GitDir] = c
	}
	return c, err
}

func (p *Project) loadConfig(repo *gitsafe.Repo, merging bool) (*config, error) {
	c, err := p.readSettings(repo, merging)
	if err == nil {
		err = p.checkTrust(c)
	}
	if err == nil {
		err = p.complete(c)
	}
	if err == nil {
		err = c.policy.Check()
	}
	return c, err
}

// complete builds the policy, and checks every grant against the machine.
func (p *Project) complete(c *config) (err error) {
	c.agents = map[string]settings.Agent{}
	var grants []confine.Grant
	for _, file := range p.grantFiles(c) {
		s := file.Sandbox
		for _, list := range []struct {
			kind   string
			values []string
		}{{"read", s.Read}, {"write", s.Write}, {"network", s.Network}, {"env", s.Env}} {
			for _, value := range list.values {
				grants = append(grants, confine.Grant{Kind: list.kind, Value: value, Origin: file.Path})
			}
		}
		for _, name := range s.Caches {
			if !slices.Contains(tools.Names(), name) {
				return file.Fault("sandbox.caches", fmt.Sprintf("unknown cache %q", name), "use "+strings.Join(tools.Names(), ", "))
			}
		}
		if err := p.readCopies(c, file); err != nil {
			return err
		}
		maps.Copy(c.agents, file.Agents)
	}
	if c.policy, err = p.newPolicy(grants); err != nil {
		return p.locateGrant(c, err)
	}
	_, err = p.layout(c, p.dir, p.dir)
	return err
}

type grantFile struct {
	settings.Grants
	settings.Source
}

func (p *Project) grantFiles(c *config) []grantFile {
	return []grantFile{{p.user.Grants, p.user.Source}, {c.Grants, c.Source}}
}

func (p *Project) locateGrant(c *config, err error) error {
	fault, ok := errors.AsType[*confine.GrantError](err)
	if !ok {
		return err
	}
	for _, file := range p.grantFiles(c) {
		if s := file.Sandbox; slices.Contains(slices.Concat(s.Read, s.Write, s.Network, s.Env), fault.Value) {
			return file.Fault("sandbox."+strings.TrimSuffix(fault.Kind, " grant"), fault.Error(), fault.Remedy)
		}
	}
	return err
}

// newPolicy is the one constructor of every policy.
func (p *Project) newPolicy(grants []confine.Grant) (*confine.Policy, error) {
	request := confine.Request{
		Isolation: p.Isolation(), Grants: grants, Environ: p.options.Environ,
		Hidden: []string{p.home, p.configDir, p.repo.CommonDir},
	}
	for _, checkout := range p.repo.Checkouts() {
		request.Checkouts = append(request.Checkouts, checkout.Root)
	}
	return confine.NewPolicy(request)
}

// layout returns what agent, setup and gates have in common, around a place's directories.
func (p *Project) layout(c *config, place, work string) (confine.Layout, error) {
	l := confine.Layout{Dir: work, Home: place + "/home", State: place + "/layers", Files: map[string]string{
		".config/git/config":        c.repo.IdentityConfig(),
		".config/go/telemetry/mode": "off", // or each new home starts an uploader
	}}
	user := tools.User{Env: p.env, Checkout: c.repo.Root}
	for _, name := range slices.Concat(p.user.Sandbox.Caches, c.Sandbox.Caches) {
		user.Warm(name, &l)
	}
	for _, file := range p.grantFiles(c) {
		for _, name := range slices.Sorted(maps.Keys(file.Sandbox.Registries)) {
			if err := user.Connect(name, file.Sandbox.Registries[name], &l); err != nil {
				return l, file.Fault("sandbox.registries."+name, "registry "+name+": "+err.Error(), `see "Private registries" in docs/settings.md`)
			}
		}
	}
	return l, nil
}

// GateNames lists the gates of the checkout's settings.
func (p *Project) GateNames() ([]string, error) {
	c, err := p.readSettings(p.repo, false)
	if err != nil {
		return nil, err
	}
	return c.Plan.Names(), nil
}

// Schema returns the JSON Schema of taskr.toml.
func Schema() string { return settings.Schema }
