package confine

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/taskr-dev/taskr/confine/internal/proxy"
)

type environment map[string]string

func parseEnvironment(list []string) environment {
	e := environment{}
	e.add(list)
	return e
}

func (e environment) add(list []string) {
	for _, variable := range list {
		if name, value, ok := strings.Cut(variable, "="); ok {
			e[name] = value
		}
	}
}

func (e environment) list() []string {
	list := make([]string, 0, len(e))
	for name, value := range e {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

// extend adds words to a variable that holds options.
func (e environment) extend(name, words string) { e[name] = strings.TrimSpace(e[name] + " " + words) }

func (e environment) parentProxy() func(*url.URL) (*url.URL, error) {
	either := func(name string) string { return cmp.Or(e[name], e[strings.ToLower(name)]) }
	config := httpproxy.Config{HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY")}
	return config.ProxyFunc()
}

func reserved(name string) bool {
	return slices.Contains([]string{"HOME", "TMPDIR", "PATH", "PWD", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
		"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}, strings.ToUpper(name))
}

// terminalVariables differ from one terminal to the next, and stay out of a policy's identity.
func terminalVariables() []string { return []string{"TERM", "COLORTERM", "NO_COLOR"} }

func (p *Policy) deriveEnvironment() {
	pass := func(name string) {
		if value, ok := p.environ[name]; ok {
			p.env[name] = value
			if !slices.Contains(terminalVariables(), name) {
				p.grants = append(p.grants, Grant{"env", name, "built in"})
			}
		}
	}
	for _, name := range append(terminalVariables(), "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "RUSTUP_TOOLCHAIN", "PYENV_VERSION") {
		pass(name)
	}
	for _, name := range strings.Fields(`SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
		GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO NIX_SSL_CERT_FILE`) {
		if path := p.environ[name]; filepath.IsAbs(path) {
			if _, ok := p.derive(path, name); ok {
				pass(name)
			}
		}
	}
}

func proxyAddress(port int, secret string) string {
	address := &url.URL{Scheme: "http", Host: localAddress(port)}
	if secret != "" {
		address.User = url.UserPassword(proxy.User, secret)
	}
	return address.String()
}

// useProxy points the common tools at the proxy, and returns Maven's entry for it.
func (e environment) useProxy(port int, secret string) (maven string) {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"} {
		e[name] = proxyAddress(port, secret)
	}
	e["NO_PROXY"], e["no_proxy"] = "localhost,127.0.0.1,::1", "localhost,127.0.0.1,::1"
	e["NODE_USE_ENV_PROXY"] = "1"
	for _, scheme := range []string{"http", "https"} {
		e.extend("JAVA_TOOL_OPTIONS", fmt.Sprintf("-D%[1]s.proxyHost=127.0.0.1 -D%[1]s.proxyPort=%[2]d", scheme, port))
		login := ""
		if secret != "" {
			e.extend("GRADLE_OPTS", fmt.Sprintf("-D%[1]s.proxyUser=%[2]s -D%[1]s.proxyPassword=%[3]s -Djdk.http.auth.tunneling.disabledSchemes=", scheme, proxy.User, secret))
			login = "<username>" + proxy.User + "</username><password>" + secret + "</password>"
		}
		maven += fmt.Sprintf("<proxy><id>%[1]s</id><protocol>%[1]s</protocol><host>127.0.0.1</host><port>%[2]d</port>%[3]s"+
			"<nonProxyHosts>localhost|127.0.0.1</nonProxyHosts></proxy>", scheme, port, login)
	}
	return maven
}
