package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine/internal/proxy"
	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// Grant allows one thing beyond the sandbox's own directories.
type Grant struct {
	// Kind is "read" or "write" with a path, "network" with HOST or HOST:PORT,
	// or "env" with a variable's name.
	Kind  string `json:"kind"`
	Value string `json:"value"`
	// Origin says where the grant came from, for people.
	Origin string `json:"origin"`
}

// Request is what a policy is made from.
type Request struct {
	// Isolation is Full if empty.
	Isolation Isolation
	Grants    []Grant
	// Environ is the user's environment. It supplies PATH, HOME, the proxy
	// settings and the values of granted variables.
	Environ []string
	// Hidden paths may not be exposed by any grant.
	Hidden []string
	// Checkouts may not become writable, and no derived grant lies in one.
	Checkouts []string
}

// Policy is a checked set of grants.
type Policy struct {
	isolation Isolation
	abi       int
	environ   environment
	home      string
	hidden    []string
	checkouts []string

	grants   []Grant           // paths have their links resolved
	links    map[string]string // the links on the way to them
	plain    map[string]bool   // paths known not to be links
	explicit []string          // the paths among them that the user named
	path     []string
	env      environment
	tools    []string // what Identity looks at
	rules    []proxy.Rule
	network  proxy.Network
}

// NewPolicy checks the explicit grants and adds those that PATH leads to.
func NewPolicy(r Request) (*Policy, error) {
	p := &Policy{
		isolation: cmp.Or(r.Isolation, Full), abi: detectABI(), environ: parseEnvironment(r.Environ),
		links: map[string]string{}, plain: map[string]bool{}, env: environment{},
	}
	if p.isolation != Full && p.isolation != Landlock {
		return nil, &GrantError{"isolation", string(r.Isolation), "unknown", "use full or landlock"}
	}
	p.home = settled(cmp.Or(p.environ["HOME"], "/nonexistent"))
	for _, path := range r.Hidden {
		p.hidden = append(p.hidden, settled(path))
	}
	for _, path := range r.Checkouts {
		p.checkouts = append(p.checkouts, settled(path))
	}
	p.network = proxy.HostNetwork(p.environ.parentProxy())
	p.deriveSystem()
	p.deriveToolchains()
	p.deriveEnvironment()
	for _, grant := range r.Grants {
		if err := p.grant(grant); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Isolation returns the isolation that the policy's sandboxes use.
func (p *Policy) Isolation() Isolation { return p.isolation }

// Grants returns every grant, the derived ones first.
func (p *Policy) Grants() []Grant { return slices.Clone(p.grants) }

// LookPath finds a program as a confined command would.
func (p *Policy) LookPath(name string) (string, error) {
	program, err := stage.LookPath(name, p.env.list())
	if err != nil {
		return "", &ProgramError{name, err}
	}
	return program, nil
}

func (p *Policy) grant(g Grant) error {
	refuse := func(reason, remedy string) error { return &GrantError{g.Kind + " grant", g.Value, reason, remedy} }
	switch g.Kind {
	case "read", "write":
		path := g.Value
		if path == "~" || strings.HasPrefix(path, "~/") {
			path = p.environ["HOME"] + path[1:]
		}
		if !filepath.IsAbs(path) {
			return refuse("not an absolute path", "start it with / or ~/")
		}
		path, err := p.resolve(path, p.links)
		if err != nil {
			return refuse("no such path", "create it, or remove the grant from "+cmp.Or(g.Origin, "the settings"))
		}
		if reason := p.exposes(path, g.Kind == "write"); reason != "" {
			return refuse(reason, "grant a narrower path")
		}
		g.Value, p.explicit = path, append(p.explicit, path)
	case "network":
		rule, err := proxy.ParseRule(g.Value)
		if err != nil {
			return refuse("malformed", err.Error())
		}
		p.rules = append(p.rules, rule)
	case "env":
		if !regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`).MatchString(g.Value) {
			return refuse("not a variable's name", "give the name alone; the value comes from your environment")
		}
		if reserved(g.Value) {
			return refuse("the sandbox decides this variable", "remove the grant")
		}
		if value, ok := p.environ[g.Value]; ok {
			p.env[g.Value] = value
		}
	default:
		return refuse("unknown kind", "use read, write, network or env")
	}
	p.grants = append(p.grants, g)
	return nil
}

// exposes says why a resolved path may not be granted, if so.
func (p *Policy) exposes(path string, write bool) string {
	overlaps := func(other string) bool { return below(path, other) || below(other, path) }
	if i := slices.IndexFunc(p.hidden, overlaps); i >= 0 {
		return "it would expose " + p.hidden[i]
	}
	if i := slices.IndexFunc(p.checkouts, overlaps); write && i >= 0 {
		return "it would make the checkout " + p.checkouts[i] + " writable"
	}
	if path == "/" || path == "/dev" || below(path, "/proc") || below(path, "/dev/pts") {
		return "it would expose the host's processes or terminals"
	}
	return ""
}

// derive grants a path for reading unless it is missing or too much.
func (p *Policy) derive(path, origin string) (resolved string, ok bool) {
	links := map[string]string{}
	path, err := p.resolve(path, links)
	inCheckout := func(checkout string) bool { return below(path, checkout) || below(checkout, path) }
	if err != nil || p.sensitive(path) || p.exposes(path, false) != "" || slices.ContainsFunc(p.checkouts, inCheckout) {
		return "", false
	}
	for name, text := range links {
		p.links[name] = text
	}
	if !p.readable(path) {
		p.grants = append(p.grants, Grant{"read", path, origin})
	}
	return path, true
}

func (p *Policy) readable(path string) bool {
	return p.granted("read", path) || p.granted("write", path)
}

func (p *Policy) granted(kind, path string) bool {
	return slices.ContainsFunc(p.grants, func(g Grant) bool { return g.Kind == kind && below(path, g.Value) })
}

// below reports whether path is dir or lies in it.
func below(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// settled resolves the links in as much of a path as exists.
func settled(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || filepath.Dir(path) == path {
		return cmp.Or(resolved, path)
	}
	return filepath.Join(settled(filepath.Dir(path)), filepath.Base(path))
}

// resolve follows the links in an absolute path and notes each, so that a
// private root can repeat them.
func (p *Policy) resolve(path string, links map[string]string) (string, error) {
	const maxLinks = 40
	done, todo := "/", strings.Split(path, "/")
	for followed := 0; len(todo) > 0; {
		next := filepath.Join(done, todo[0])
		todo = todo[1:]
		if !p.plain[next] {
			info, err := os.Lstat(next)
			if err != nil {
				return "", err
			}
			p.plain[next] = info.Mode()&os.ModeSymlink == 0
		}
		if p.plain[next] {
			done = next
			continue
		}
		text, err := os.Readlink(next)
		if followed++; err != nil || followed > maxLinks {
			return "", cmp.Or(err, os.ErrInvalid)
		}
		links[next] = text
		if todo = append(strings.Split(text, "/"), todo...); filepath.IsAbs(text) {
			done = "/"
		}
	}
	return done, nil
}
