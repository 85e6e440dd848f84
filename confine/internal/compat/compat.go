// Package compat holds what particular programs need in order to work well in
// a sandbox: the variables and files that lead npm, Maven and Java to the proxy,
// and the rule for when an agent's model has refused it for good.
//
// Nothing here grants or denies anything. A program that ignores these settings
// is as confined as one that obeys them.
package compat

import (
	"net"
	"net/url"
	"strconv"
)

const loopback = "127.0.0.1"

// Proxy is an HTTP proxy on the sandbox's loopback.
type Proxy struct {
	Port int
	// User and Password are the login. The proxy needs none if Password is empty.
	User     string
	Password string
}

// proxiedSchemes are the URL schemes that go through the proxy.
var proxiedSchemes = []string{"http", "https"}

func (p Proxy) needsLogin() bool { return p.Password != "" }

func (p Proxy) url() string {
	address := url.URL{Scheme: "http", Host: net.JoinHostPort(loopback, strconv.Itoa(p.Port))}
	if p.needsLogin() {
		address.User = url.UserPassword(p.User, p.Password)
	}
	return address.String()
}

// UseProxy sets the variables that point the common tools at a proxy.
// Java and Maven read none of them: see MavenSettings.
func UseProxy(env map[string]string, proxy Proxy) {
	const direct = "localhost,127.0.0.1,::1,0.0.0.0"
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env[name] = proxy.url()
	}
	env["NO_PROXY"] = direct
	env["no_proxy"] = direct
	useProxyInNode(env, proxy)
}
