package tools

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/settings"
)

// A privateRegistry is one whose token is added outside the sandbox, by an endpoint.
type privateRegistry struct {
	settings     settings.Registry
	upstream     *url.URL
	endpointName string
}

// localHost is the placeholder for the endpoint's address in the sandbox.
func (r privateRegistry) localHost() string { return "{{" + r.endpointName + ".host}}" }

// standInToken is the placeholder for the secret that the sandbox sends instead of the token.
func (r privateRegistry) standInToken() string { return "{{" + r.endpointName + ".key}}" }

// path is the upstream's, without a final slash.
func (r privateRegistry) path() string { return strings.TrimSuffix(r.upstream.Path, "/") }

// Connect adds a private registry to a layout, behind an endpoint that holds its token.
func (u User) Connect(name string, r settings.Registry, l *confine.Layout) error {
	upstream, err := parseRegistryURL(r.URL)
	if err != nil {
		return err
	}
	registry := privateRegistry{settings: r, upstream: upstream, endpointName: "registry-" + name}
	endpoint := confine.Endpoint{Name: registry.endpointName, Upstream: upstream, Header: "Authorization", Registry: true}

	switch r.Kind {
	case "npm":
		endpoint.Certificates = u.npmCertificates() + onlyCertificates(readOptional(u.Env["NODE_EXTRA_CA_CERTS"]))
		useProxy(l, u.npmProxy(), r.URL)
		endpoint.NPM = u.npmTakesProxy(upstream)
		if endpoint.NPM {
			connectNPMByProxy(registry, l)
		} else {
			connectNPMByLocalAddress(registry, l)
		}
	case "go":
		endpoint.GoPrivate = u.goSetting("GOPRIVATE")
		u.connectGo(registry, l)
	default:
		return fmt.Errorf("kind is %q, and must be npm or go", r.Kind)
	}

	credential, err := u.Credential(r)
	if err != nil {
		return err
	}
	endpoint.Value = credential.authorization
	l.Endpoints = append(l.Endpoints, endpoint)
	return nil
}

func parseRegistryURL(address string) (*url.URL, error) {
	parsed, err := url.Parse(address)
	if err != nil || !isWebAddress(parsed) || parsed.User != nil {
		return nil, errors.New("url must be an http or https address with no login in it")
	}
	return parsed, nil
}

func isWebAddress(address *url.URL) bool {
	isHTTP := address.Scheme == "http" || address.Scheme == "https"
	return isHTTP && address.Host != ""
}
