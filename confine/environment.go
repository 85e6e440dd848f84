package confine

import (
	"cmp"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// An environment maps the names of variables to their values.
type environment map[string]string

// add sets variables that are given as NAME=value.
func (e environment) add(variables ...string) {
	for _, variable := range variables {
		if name, value, ok := strings.Cut(variable, "="); ok {
			e[name] = value
		}
	}
}

// prepend puts an entry at the start of a list of paths.
func (e environment) prepend(name, entry string) {
	if rest := e[name]; rest != "" {
		entry += ":" + rest
	}
	e[name] = entry
}

// list returns the variables as NAME=value, sorted.
func (e environment) list() []string {
	list := make([]string, 0, len(e))
	for name, value := range e {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

// parentProxy returns a function that gives the user's own proxy for a URL, or
// nil. Where no variable names one, byHost may.
func (e environment) parentProxy(byHost map[string]*url.URL) func(*url.URL) (*url.URL, error) {
	return func(target *url.URL) (*url.URL, error) {
		fallback := cmp.Or(e["ALL_PROXY"], e["all_proxy"])
		if own := byHost[target.Hostname()]; own != nil {
			fallback = cmp.Or(fallback, own.String())
		}
		config := httpproxy.Config{
			HTTPProxy:  cmp.Or(e["HTTP_PROXY"], e["http_proxy"], fallback),
			HTTPSProxy: cmp.Or(e["HTTPS_PROXY"], e["https_proxy"], fallback),
			NoProxy:    cmp.Or(e["NO_PROXY"], e["no_proxy"]),
		}
		return config.ProxyFunc()(target)
	}
}

// The order of the last two lists is part of a policy's identity.
var (
	// reservedVariables are the sandbox's to set. They cannot be granted, in upper or lower case.
	reservedVariables = []string{
		"HOME", "TMPDIR", "PATH", "PWD", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
		"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR",
	}
	// terminalVariables are passed on, but stay out of a policy's grants and
	// identity, because they differ from one terminal to the next.
	terminalVariables = []string{"TERM", "COLORTERM", "NO_COLOR"}
	// builtInVariables are granted in every policy.
	builtInVariables = []string{
		"LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "RUSTUP_TOOLCHAIN", "PYENV_VERSION",
		"RBENV_VERSION", "NODENV_VERSION", "GOENV_VERSION", "JENV_VERSION", "MISE_ENV",
	}
	// certificateVariables are granted together with the paths that they name.
	certificateVariables = []string{
		"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
		"GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO", "NIX_SSL_CERT_FILE",
	}
)

// deriveEnvironment passes on the user's variables that need no explicit grant.
func (p *Policy) deriveEnvironment() {
	for _, name := range terminalVariables {
		if value, isSet := p.userEnv[name]; isSet {
			p.env[name] = value
		}
	}
	for _, name := range builtInVariables {
		p.deriveVariable(name)
	}
	for _, name := range slices.Sorted(maps.Keys(p.userEnv)) {
		if choosesToolVersion(name) {
			p.deriveVariable(name)
		}
	}
	for _, name := range certificateVariables {
		path := p.userEnv[name]
		if !filepath.IsAbs(path) {
			continue
		}
		_, granted := p.deriveRead(path, name)
		if granted {
			p.deriveVariable(name)
		}
	}
}

// choosesToolVersion recognises variables such as ASDF_NODEJS_VERSION and MISE_GO_VERSION.
func choosesToolVersion(name string) bool {
	rest, isVersion := strings.CutSuffix(name, "_VERSION")
	return isVersion && (strings.HasPrefix(rest, "ASDF_") || strings.HasPrefix(rest, "MISE_"))
}

func (p *Policy) deriveVariable(name string) {
	if value, isSet := p.userEnv[name]; isSet {
		p.env[name] = value
		p.grants = append(p.grants, Grant{Kind: kindEnv, Value: name, Origin: originBuiltIn})
	}
}
