package agent

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http/httpproxy"

	"github.com/taskr-dev/taskr/confine"
)

// nodeCertificates is the variable that gives programs on Node or Bun further trusted certificates.
const nodeCertificates = "NODE_EXTRA_CA_CERTS"

// proxyVariables choose the user's proxy.
var proxyVariables = []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"}

// A route is the way to a model's API, through an endpoint that adds the secrets outside the sandbox.
type route struct {
	address variable
	// key is empty for a server that needs none.
	key variable
	// keyHeader carries the key. If it is empty, that is whichever the agent sends the stand-in in.
	keyHeader string
	headers   http.Header
	query     url.Values
	// certificates names the variable by which the agent trusts further ones.
	certificates string
	// client, if set, identifies the user to the server.
	client []tls.Certificate

	// endpoint is set by addRoute.
	endpoint confine.Endpoint
}

// addRoute checks a route, and gives it an endpoint.
func (s *Session) addRoute(r route) error {
	upstream, err := url.Parse(r.address.value)
	if err != nil || !isWebAddress(upstream) {
		return &Error{Problem: strings.TrimPrefix(r.address.source, "$") + " is not an http or https address", Remedy: "correct or unset it"}
	}
	if len(r.query) > 0 {
		upstream.RawQuery = r.query.Encode()
	}
	value := strings.TrimSpace(r.key.value)
	if r.keyHeader == "Authorization" {
		value = "Bearer " + value
	}
	if !httpguts.ValidHeaderFieldValue(value) {
		return &Error{Problem: "the key from " + r.key.source + " has a control character", Remedy: "set it again"}
	}
	for name := range r.headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(r.headers.Get(name)) {
			return &Error{Problem: fmt.Sprintf("the header %q for the model is malformed", name), Remedy: "correct it in the agent's own settings"}
		}
	}
	r.endpoint = confine.Endpoint{
		Name:         fmt.Sprint("model", len(s.routes)),
		Upstream:     upstream,
		Header:       r.keyHeader,
		Value:        value,
		Certificates: string(s.own.read(s.own.getenv(r.certificates))),
		Transport:    &confine.EndpointTransport{Headers: r.headers, ClientCertificates: r.client, Proxy: s.own.proxy()},
	}
	s.routes = append(s.routes, r)
	return nil
}

func isWebAddress(address *url.URL) bool {
	isHTTP := address.Scheme == "http" || address.Scheme == "https"
	return isHTTP && address.Host != ""
}

// standIn is the placeholder for the key that the agent gets.
func (r route) standIn() string { return "{{" + r.endpoint.Name + ".key}}" }

// localURL is the model's base address as the agent sees it.
func (r route) localURL() string {
	return "http://{{" + r.endpoint.Name + ".host}}" + strings.TrimSuffix(r.endpoint.Upstream.EscapedPath(), "/")
}

// publicURL is the model's base address, without the parts that may hold a secret.
func (r route) publicURL() string {
	upstream := r.endpoint.Upstream
	return (&url.URL{Scheme: upstream.Scheme, Host: upstream.Host, Path: upstream.Path}).String()
}

// consultCertificates notes the files that some variables name.
func (o *ownSetup) consultCertificates(variables ...string) {
	for _, name := range variables {
		o.consult(o.getenv(name))
	}
}

// proxy chooses as the agent would, whose own settings may name a proxy.
func (o *ownSetup) proxy() func(*url.URL) (*url.URL, error) {
	either := func(name string) string {
		found, _ := o.firstSet(name, strings.ToLower(name))
		return found.value
	}
	config := httpproxy.Config{HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY")}
	return config.ProxyFunc()
}

// headersOf converts a table of names and values.
func headersOf(table document) http.Header {
	headers := http.Header{}
	for name := range table {
		headers.Set(name, strings.TrimSpace(table.text(name)))
	}
	return headers
}

// parseHeaders converts entries of the form "Name: value", and passes over any other.
func parseHeaders(entries []string) http.Header {
	headers := http.Header{}
	for _, entry := range entries {
		name, value, found := strings.Cut(entry, ":")
		if name = strings.TrimSpace(name); found && name != "" {
			headers.Set(name, strings.TrimSpace(value))
		}
	}
	return headers
}
