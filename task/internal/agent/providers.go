package agent

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/taskr-dev/taskr/confine"
)

// A provider is a vendor of models, with the conventions of its API.
type provider struct {
	name string
	// keyVariables may hold a credential. The usual one is first.
	keyVariables []string
	keyPrefix    string
	keyHeader    string
	// urlVariable may name another address than defaultURL.
	urlVariable string
	defaultURL  string
}

var (
	anthropic = provider{
		name:         "anthropic",
		keyVariables: []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"},
		keyPrefix:    "sk-ant-",
		keyHeader:    "X-Api-Key",
		urlVariable:  "ANTHROPIC_BASE_URL",
		defaultURL:   "https://api.anthropic.com",
	}
	openAI = provider{
		name:         "openai",
		keyVariables: []string{"OPENAI_API_KEY", "CODEX_API_KEY"},
		keyPrefix:    "sk-",
		keyHeader:    "Authorization",
		urlVariable:  "OPENAI_BASE_URL",
		defaultURL:   "https://api.openai.com/v1",
	}
	google = provider{
		name:         "google",
		keyVariables: []string{"GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"},
		keyPrefix:    "AIza",
		keyHeader:    "X-Goog-Api-Key",
		urlVariable:  "GOOGLE_GEMINI_BASE_URL",
		defaultURL:   "https://generativelanguage.googleapis.com",
	}
)

func providerNamed(name string) (provider, bool) {
	for _, p := range []provider{anthropic, openAI, google} {
		if p.name == name {
			return p, true
		}
	}
	return provider{}, false
}

// configureCustomAgent sets the provider's usual variables, for an agent that taskr does not know.
func (p provider) configureCustomAgent(s *Session, needs *setup) error {
	address := ""
	if s.model != nil {
		address = s.model.localURL()
	}
	needs.setenv(p.keyVariables[0], standInKey)
	needs.setenv(p.urlVariable, address)
	return nil
}

// The name of the model's endpoint, and the placeholders that confine derives from it.
const (
	endpointName = "model"
	standInKey   = "{{" + endpointName + ".key}}"
	localHost    = "{{" + endpointName + ".host}}"
)

// A credential is a key or a token for one provider.
type credential struct {
	provider provider
	secret   string
	// source says where it comes from, for people.
	source string
	// isToken means that it came from a variable for bearer tokens.
	isToken bool
}

// isClaudeOAuth reports whether it is what `claude setup-token` prints.
func (c credential) isClaudeOAuth() bool { return strings.HasPrefix(c.secret, "sk-ant-oat") }

// header returns the HTTP header that carries the credential.
func (c credential) header() (name, value string) {
	secret := strings.TrimSpace(c.secret)
	if c.isToken || c.isClaudeOAuth() || c.provider.keyHeader == "Authorization" {
		return "Authorization", "Bearer " + secret
	}
	return c.provider.keyHeader, secret
}

// A model is a provider's API behind an endpoint, which adds the credential outside the sandbox.
type model struct {
	credential credential
	endpoint   confine.Endpoint
}

func newModel(host Host, c credential) (*model, error) {
	p := c.provider
	upstream, err := url.Parse(cmp.Or(host.Env[p.urlVariable], p.defaultURL))
	if err != nil || !isWebAddress(upstream) {
		return nil, &Error{Problem: p.urlVariable + " is not an http or https address", Remedy: "correct or unset it"}
	}
	header, value := c.header()
	endpoint := confine.Endpoint{Name: endpointName, Upstream: upstream, Header: header, Value: value}
	return &model{credential: c, endpoint: endpoint}, nil
}

func isWebAddress(address *url.URL) bool {
	isHTTP := address.Scheme == "http" || address.Scheme == "https"
	return isHTTP && address.Host != ""
}

// localURL is the model's base address as the agent sees it.
func (m *model) localURL() string {
	return "http://" + localHost + strings.TrimSuffix(m.endpoint.Upstream.Path, "/")
}
