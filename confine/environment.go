package confine

import (
	"cmp"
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

// list returns the variables as NAME=value, sorted.
func (e environment) list() []string {
	list := make([]string, 0, len(e))
	for name, value := range e {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

// parentProxy returns a function that gives the user's own proxy for a URL, or nil.
func (e environment) parentProxy() func(*url.URL) (*url.URL, error) {
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(e["HTTP_PROXY"], e["http_proxy"]),
		HTTPSProxy: cmp.Or(e["HTTPS_PROXY"], e["https_proxy"]),
		NoProxy:    cmp.Or(e["NO_PROXY"], e["no_proxy"]),
	}
	return config.ProxyFunc()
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

func (p *Policy) deriveVariable(name string) {
	if value, isSet := p.userEnv[name]; isSet {
		p.env[name] = value
		p.grants = append(p.grants, Grant{Kind: kindEnv, Value: name, Origin: originBuiltIn})
	}
}
