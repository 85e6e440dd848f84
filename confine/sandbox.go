package confine

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/internal/proxy"
	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// Layout gives a sandbox its own places. Paths are absolute and free of links.
type Layout struct {
	// Dir is the working directory and Home the private home. Both are writable.
	Dir, Home string
	// Alias, if set, is a second name for Dir under isolation Full. Commands start there.
	Alias string
	// State is for the caches' private layers. No confined code sees it.
	State string
	// Write and Read are further paths of the sandbox's own. Unlike grants they
	// may lie among the hidden ones.
	Write, Read []string
	// Pins hold under isolation Full only.
	Pins   []Pin
	Caches []Cache
	// Env holds NAME=value pairs.
	Env []string
	// Files are written below Home before each run. In their names and in Env,
	// "{{run.dir}}" becomes a path from Home that is this run's alone.
	Files map[string]string
	// MavenSettings is XML for the settings that the sandbox writes for Maven.
	MavenSettings string
	Endpoints     []Endpoint
	// Network lists destinations beside the policy's: an agent's model hosts.
	Network []string
}

// Pin shows the file Source, read-only and immovable, at Target below Dir.
type Pin struct{ Source, Target string }

// Endpoint lets a sandbox use a credential that it never sees. Requests to a
// local address go on to Upstream with Header set to Value.
//
// In the layout's Env and Files and in a command's Options, "{{NAME.host}}"
// becomes that address and "{{NAME.key}}" the run's stand-in for the credential.
// The stand-in may also be the first element of a request's path.
type Endpoint struct {
	Name          string
	Upstream      *url.URL
	Header, Value string
	// Registry allows only reads. Any other endpoint is a model's: see [Result].
	Registry bool
	// NPM has npm, pnpm and yarn reach a Registry through a proxy of their own, at
	// the upstream's address, which their lock files hold. There is no "{{NAME.host}}".
	NPM bool
}

// Sandbox is a policy applied to a layout. It may run several commands at once.
type Sandbox struct {
	policy *Policy
	layout Layout
	rules  []proxy.Rule
}

// Sandbox creates the layout's Home and State, if need be.
func (p *Policy) Sandbox(l Layout) (*Sandbox, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	s := &Sandbox{policy: p, layout: l, rules: slices.Clone(p.rules)}
	for _, path := range slices.Concat(s.own(), l.Read, []string{l.State, cmp.Or(l.Alias, l.Dir)}) {
		if !filepath.IsAbs(path) {
			return nil, fmt.Errorf("layout path %q is not absolute", path)
		}
	}
	if p.isolation != Full || l.Alias == l.Dir {
		s.layout.Alias = ""
	}
	for _, text := range l.Network {
		rule, err := proxy.ParseRule(text)
		if err != nil {
			return nil, &GrantError{"network grant", text, "malformed", err.Error()}
		}
		s.rules = append(s.rules, rule)
	}
	s.layout.Caches = slices.DeleteFunc(slices.Clone(l.Caches), func(c Cache) bool {
		return p.sensitive(c.Source) || p.exposes(c.Source, true) != ""
	})
	return s, errors.Join(os.MkdirAll(l.Home, 0o700), os.MkdirAll(l.State, 0o700))
}

func (s *Sandbox) own() []string {
	return append([]string{s.layout.Dir, s.layout.Home}, s.layout.Write...)
}

// expose puts the policy's and the layout's paths into a spec.
func (s *Sandbox) expose(spec *stage.Spec) {
	add := func(path string, access stage.Access) {
		kind := stage.Writable
		if access == stage.Read {
			kind = stage.ReadOnly
		}
		spec.Mounts = append(spec.Mounts, stage.Mount{Kind: kind, Source: path, Target: path})
		spec.Rules = append(spec.Rules, stage.Rule{Path: path, Access: access})
	}
	secrets := rootSecrets()
	for _, g := range s.policy.grants {
		switch {
		case g.Kind == "write":
			add(g.Value, stage.Write)
		case g.Kind != "read" || s.policy.granted("write", g.Value):
		case spec.Namespaces:
			add(g.Value, stage.Read)
		default:
			spec.Rules = append(spec.Rules, stage.Rule{Path: g.Value, Access: stage.List})
			for _, part := range around(g.Value, secrets) {
				add(part, stage.Read)
			}
		}
	}
	for _, path := range s.layout.Read {
		add(path, stage.Read)
	}
	for _, path := range s.own() {
		add(path, stage.Own)
	}
	for _, device := range stage.Devices {
		spec.Rules = append(spec.Rules, stage.Rule{Path: device, Access: stage.Device})
	}
	if spec.Namespaces {
		s.furnish(spec, secrets)
	} else {
		spec.Mounts, spec.Rules = nil, append(spec.Rules, stage.Rule{Path: spec.Temp, Access: stage.Own}, stage.Rule{Path: "/proc", Access: stage.Read})
	}
}

// furnish adds what only a private root has.
func (s *Sandbox) furnish(spec *stage.Spec, secrets []string) {
	spec.Rules = append(spec.Rules,
		stage.Rule{Path: "/", Access: stage.List}, stage.Rule{Path: "/proc", Access: stage.Write},
		stage.Rule{Path: "/dev/pts", Access: stage.Device})
	for _, dir := range stage.TempDirs {
		rule := stage.Rule{Path: dir, Access: stage.Write}
		if s.policy.private(dir) {
			rule.Access = stage.Own
		}
		spec.Rules = append(spec.Rules, rule)
	}
	mounted := func(path string) bool {
		return slices.ContainsFunc(spec.Mounts, func(m stage.Mount) bool { return m.Kind != stage.Symlink && below(path, m.Target) })
	}
	for name, text := range s.policy.links {
		if !mounted(name) {
			spec.Mounts = append(spec.Mounts, stage.Mount{Kind: stage.Symlink, Source: text, Target: name})
		}
	}
	for _, path := range secrets {
		if mounted(path) {
			spec.Mounts = append(spec.Mounts, stage.Mount{Kind: stage.Mask, Target: path})
		}
	}
	held := map[string]bool{s.layout.Dir: true}
	for _, pin := range s.layout.Pins {
		spec.Mounts = append(spec.Mounts, stage.Mount{Kind: stage.ReadOnly, Source: pin.Source, Target: pin.Target})
		// A mount point cannot be renamed, so neither can the way to the pin.
		for dir := filepath.Dir(pin.Target); below(dir, s.layout.Dir) && !held[dir]; dir = filepath.Dir(dir) {
			held[dir] = true
			spec.Mounts = append(spec.Mounts, stage.Mount{Kind: stage.Writable, Source: dir, Target: dir})
		}
	}
	for _, m := range spec.Mounts {
		if s.layout.Alias != "" && below(m.Target, s.layout.Dir) {
			m.Target = s.layout.Alias + m.Target[len(s.layout.Dir):]
			spec.Mounts = append(spec.Mounts, m)
		}
	}
	slices.SortStableFunc(spec.Mounts, func(a, b stage.Mount) int {
		return cmp.Compare(strings.Count(a.Target, "/"), strings.Count(b.Target, "/"))
	})
}

// private reports whether no grant brings host files, and with them host
// sockets, into one of the temporary directories.
func (p *Policy) private(dir string) bool {
	return !slices.ContainsFunc(p.explicit, func(path string) bool { return below(path, dir) || below(dir, path) })
}

// inHome changes the private home, which confined code may have filled with links.
func (s *Sandbox) inHome(name string, create func(root *os.Root, draft string) error) error {
	root, err := os.OpenRoot(s.layout.Home)
	if err != nil {
		return err
	}
	defer root.Close()
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		if info, err := root.Stat(dir); err != nil && !errors.Is(err, os.ErrNotExist) || err == nil && !info.IsDir() {
			_ = root.Remove(dir) // a file, or a link that leads out
		}
	}
	draft := name + "." + newSecret()
	if err = errors.Join(root.MkdirAll(filepath.Dir(name), 0o700), create(root, draft)); err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft)
		return fmt.Errorf("prepare %s: %w", filepath.Join(s.layout.Home, name), err)
	}
	return nil
}

func (s *Sandbox) writeHome(name, content string) error {
	if s.holds(name, content) {
		return nil
	}
	return s.inHome(name, func(root *os.Root, draft string) error { return root.WriteFile(draft, []byte(content), 0o600) })
}

// holds spares replacing a file, which makes ext4 write it out at once.
func (s *Sandbox) holds(name, content string) bool {
	root, err := os.OpenRoot(s.layout.Home)
	if err != nil {
		return false
	}
	defer root.Close()
	file, err := root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	data := make([]byte, len(content)+1)
	n, _ := file.ReadAt(data, 0)
	return string(data[:n]) == content
}
