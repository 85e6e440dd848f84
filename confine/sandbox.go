package confine

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/confine/internal/proxy"
)

// Layout gives a sandbox its own places. Paths are absolute and free of links.
type Layout struct {
	// Dir is the working directory and Home the private home. Both are writable.
	Dir, Home string
	// Alias, if set, is a second name for Dir under isolation Full. Commands start there.
	Alias string
	// HomeAlias is the same for Home, and the value of HOME.
	HomeAlias string
	// Overlays, if set, may cover Dir and Home.
	Overlays *Overlays
	// Original, if set, is the directory that Dir stands in for. Under isolation Full,
	// the granted paths beside it are found from Dir by the same relative path, such as ../lib.
	Original string
	// State is for the caches' private layers. No confined code sees it.
	State string
	// LowerState, if set, is the State of a layout that runs nothing any more. Under isolation
	// Full the caches begin with what that one added to them. It is never written.
	LowerState string
	// Write and Read are further paths of the sandbox's own. Unlike grants they
	// may lie among the hidden ones.
	Write, Read []string
	// Pins hold under isolation Full only.
	Pins   []Pin
	Caches []Cache
	// Env holds NAME=value pairs. Placeholders in them are replaced.
	Env []string
	// SearchFirst maps a variable such as PATH to directories that come before whatever value
	// it gets. Placeholders in them are replaced: "{{work.dir}}" is where commands start.
	SearchFirst map[string][]string
	// Files maps names below Home to contents, which are written before each run.
	// Placeholders in both are replaced.
	Files map[string]string
	// MavenSettings holds XML elements to add to the settings that the sandbox writes for Maven.
	MavenSettings string
	// NodeCertificates holds, as PEM, authorities for Node to trust beside its own.
	NodeCertificates string
	// Proxies maps a host's name to the user's proxy for it. The user's variables outrank it.
	Proxies   map[string]*url.URL
	Endpoints []Endpoint
	// Handlers answer the sandbox in this process, by name. The placeholder "{{NAME.url}}"
	// becomes a handler's address, which is secret and lasts for one run.
	Handlers map[string]http.Handler
	// Programs maps names to executables, which are readable and come first on PATH under those names.
	Programs map[string]string
	// Network lists destinations beside the policy's, such as an agent's model hosts.
	Network []string
}

// Pin shows the file Source at Target, which lies below the layout's Dir.
// Confined code can neither change nor move it.
type Pin struct{ Source, Target string }

// Endpoint lets a sandbox use a credential that it never sees. Requests to a
// local address go on to Upstream with Header set to Value.
//
// The placeholder "{{NAME.host}}" becomes that address, and "{{NAME.key}}" the
// run's stand-in for the credential. A client sends the stand-in as its key, or
// as the first element of a request's path.
//
// Without a Header, Value takes the stand-in's place in whichever of the usual
// headers the client sent it in. Without a Value too, the upstream gets no key.
// A query in the Upstream of a model is added to each request.
type Endpoint struct {
	Name          string
	Upstream      *url.URL
	Header, Value string
	// Registry allows only reads. Any other endpoint is a model's: see [Result].
	Registry bool
	// NPM serves a Registry at the upstream's own address, which is the one that
	// lock files hold. npm, pnpm and yarn reach it through a proxy of their own.
	// There is then no "{{NAME.host}}".
	NPM bool
	// GoPrivate holds the patterns of GOPRIVATE, for a Registry of Go modules. See [GoFallbackPath].
	GoPrivate string
	// Observer, if set, gets a copy of the body of each answer with status 200.
	Observer Observer
	// Certificates holds, as PEM, authorities that may vouch for Upstream beside the system's.
	Certificates string
	// Transport may be nil.
	Transport *EndpointTransport
}

// EndpointTransport says how an [Endpoint] reaches its upstream. Each field is optional.
type EndpointTransport struct {
	// Headers are set in each request, after the credential. The sandbox does not see them.
	Headers http.Header
	// ClientCertificates identify the user to an upstream that asks.
	ClientCertificates []tls.Certificate
	// Proxy chooses the proxy for a URL, in place of the policy's environment.
	Proxy func(*url.URL) (*url.URL, error)
}

// Observer admits the requests, and sees the answers of an [Endpoint] as they are passed on.
type Observer interface {
	// Admit is called before each request, which is refused unless it returns true.
	// It may be called from several goroutines.
	Admit() bool
	// Answer returns a writer for one body, which is closed at its end. It may be called
	// from several goroutines, also just after the run. The writer should never fail.
	Answer() io.WriteCloser
}

// GoFallbackPath returns a path below an [Endpoint] that can take the place of
// another proxy in GOPROXY. It redirects there, except for the endpoint's private modules.
func GoFallbackPath(proxyURL string) string { return proxy.GoFallbackPath(proxyURL) }

// Sandbox is a policy applied to a layout. It may run several commands at once.
type Sandbox struct {
	policy       *Policy
	layout       Layout
	networkRules []proxy.Rule // the policy's and the layout's
}

// Sandbox applies the policy to a layout, and creates its Home and State if need be.
// A cache that would expose credentials, a hidden path or a checkout is left out.
func (p *Policy) Sandbox(l Layout) (*Sandbox, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	l.Read = slices.AppendSeq(slices.Clip(l.Read), maps.Values(l.Programs))
	for _, path := range slices.Concat(l.writablePaths(), l.Read, []string{l.State, l.startDir(), l.homeDir()}) {
		if !filepath.IsAbs(path) {
			return nil, fmt.Errorf("layout path %q is not absolute", path)
		}
	}
	if p.isolation != Full || l.Alias == l.Dir {
		l.Alias = ""
	}
	if p.isolation != Full {
		l.HomeAlias = ""
	}
	l.Caches = slices.DeleteFunc(slices.Clone(l.Caches), func(c Cache) bool {
		return p.isSensitive(c.Source) || p.whyForbidden(kindWrite, c.Source) != ""
	})
	rules := slices.Clone(p.networkRules)
	for _, destination := range l.Network {
		rule, err := parseNetworkGrant(destination)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	if err := os.MkdirAll(l.Home, 0o700); err != nil {
		return nil, fmt.Errorf("create the sandbox's home: %w", err)
	}
	if err := os.MkdirAll(l.State, 0o700); err != nil {
		return nil, fmt.Errorf("create the sandbox's state directory: %w", err)
	}
	return &Sandbox{policy: p, layout: l, networkRules: rules}, nil
}

func (l *Layout) writablePaths() []string {
	return append([]string{l.Dir, l.Home}, l.Write...)
}

// startDir returns the name under which commands see Dir.
func (l *Layout) startDir() string { return cmp.Or(l.Alias, l.Dir) }

// homeDir returns the name under which commands see Home.
func (l *Layout) homeDir() string { return cmp.Or(l.HomeAlias, l.Home) }
