package confine

import (
	"cmp"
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

// The kinds of grant. They are part of a policy's identity.
const (
	kindRead    = "read"
	kindWrite   = "write"
	kindNetwork = "network"
	kindEnv     = "env"
)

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
	Limits    Limits
}

// Policy is a checked set of grants. Some are explicit: the request lists them.
// The others are derived from the system's layout and the user's environment.
type Policy struct {
	isolation Isolation
	abi       int // the kernel's Landlock ABI
	limits    Limits

	// What the request says about the host. Links in these paths are resolved.
	userEnv   environment
	home      string
	hidden    []string
	checkouts []string

	grants        []Grant      // links in their paths are resolved
	explicitPaths []string     // the paths of the explicit grants
	links         symlinks     // the links on the way to granted paths
	resolver      pathResolver // used only while the policy is being made

	env       environment // the variables that every command gets
	pathDirs  []string    // the directories of its PATH
	toolFiles []string    // the files whose changes alter the toolchain's identity

	networkRules []proxy.Rule
	network      proxy.Network
}

// NewPolicy checks the explicit grants and adds those that PATH leads to.
func NewPolicy(r Request) (*Policy, error) {
	isolation := cmp.Or(r.Isolation, Full)
	if isolation != Full && isolation != Landlock {
		return nil, &GrantError{Kind: "isolation", Value: string(isolation), Reason: "unknown", Remedy: "use full or landlock"}
	}
	userEnv := environment{}
	userEnv.add(r.Environ...)
	p := &Policy{
		isolation: isolation,
		abi:       detectABI(),
		limits:    r.Limits,
		userEnv:   userEnv,
		home:      resolveExisting(cmp.Or(userEnv["HOME"], "/nonexistent")),
		links:     symlinks{},
		resolver:  pathResolver{notLinks: map[string]bool{}},
		env:       environment{},
		network:   proxy.HostNetwork(userEnv.parentProxy(nil)),
	}
	for _, path := range r.Hidden {
		p.hidden = append(p.hidden, resolveExisting(path))
	}
	for _, path := range r.Checkouts {
		p.checkouts = append(p.checkouts, resolveExisting(path))
	}

	// The order of the grants is part of the policy's identity.
	p.deriveSystem()
	p.deriveToolchains()
	p.deriveEnvironment()
	for _, grant := range r.Grants {
		if err := p.addExplicit(grant); err != nil {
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
		return "", &ProgramError{Name: name, Err: err}
	}
	return program, nil
}

func (p *Policy) addExplicit(g Grant) error {
	switch g.Kind {
	case kindRead, kindWrite:
		return p.addPathGrant(g)
	case kindNetwork:
		return p.addNetworkGrant(g)
	case kindEnv:
		return p.addEnvGrant(g)
	default:
		return refuseGrant(g, "unknown kind", "use read, write, network or env")
	}
}

func refuseGrant(g Grant, reason, remedy string) error {
	return &GrantError{Kind: g.Kind + " grant", Value: g.Value, Reason: reason, Remedy: remedy}
}

func (p *Policy) addPathGrant(g Grant) error {
	path := g.Value
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = strings.Replace(path, "~", p.userEnv["HOME"], 1)
	}
	if !filepath.IsAbs(path) {
		return refuseGrant(g, "not an absolute path", "start it with / or ~/")
	}
	path, err := p.resolver.resolve(path, p.links)
	if err != nil {
		return refuseGrant(g, "no such path", "create it, or remove the grant from "+cmp.Or(g.Origin, "the settings"))
	}
	if reason := p.whyForbidden(g.Kind, path); reason != "" {
		return refuseGrant(g, reason, "grant a narrower path")
	}
	g.Value = path
	p.explicitPaths = append(p.explicitPaths, path)
	p.grants = append(p.grants, g)
	return nil
}

func (p *Policy) addNetworkGrant(g Grant) error {
	rule, err := parseNetworkGrant(g.Value)
	if err != nil {
		return err
	}
	p.networkRules = append(p.networkRules, rule)
	p.grants = append(p.grants, g)
	return nil
}

func parseNetworkGrant(text string) (proxy.Rule, error) {
	rule, err := proxy.ParseRule(text)
	if err != nil {
		return proxy.Rule{}, refuseGrant(Grant{Kind: kindNetwork, Value: text}, "malformed", err.Error())
	}
	return rule, nil
}

func (p *Policy) addEnvGrant(g Grant) error {
	variableName := regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	if !variableName.MatchString(g.Value) {
		return refuseGrant(g, "not a variable's name", "give the name alone; the value comes from your environment")
	}
	if slices.Contains(reservedVariables, strings.ToUpper(g.Value)) {
		return refuseGrant(g, "the sandbox decides this variable", "remove the grant")
	}
	if value, isSet := p.userEnv[g.Value]; isSet {
		p.env[g.Value] = value
	}
	p.grants = append(p.grants, g)
	return nil
}

// whyForbidden says why not even the user may grant a resolved path for reading
// or writing. It returns "" if they may.
func (p *Policy) whyForbidden(kind, path string) string {
	if hidden, found := firstOverlap(path, p.hidden); found {
		return "it would expose " + hidden
	}
	if checkout, found := firstOverlap(path, p.checkouts); found && kind == kindWrite {
		return "it would make the checkout " + checkout + " writable"
	}
	if path == "/" || path == "/dev" || below(path, "/proc") || below(path, "/dev/pts") {
		return "it would expose the host's processes or terminals"
	}
	return ""
}

// mayRead reports whether a grant of either kind covers a resolved path.
func (p *Policy) mayRead(path string) bool {
	return p.hasGrant(kindRead, path) || p.hasGrant(kindWrite, path)
}

func (p *Policy) hasGrant(kind, path string) bool {
	return slices.ContainsFunc(p.grants, func(g Grant) bool { return g.Kind == kind && below(path, g.Value) })
}
