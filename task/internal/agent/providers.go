package agent

import "strings"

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

// address returns the one in the provider's variable, or else its own.
func (p provider) address(own *ownSetup) variable {
	if address, found := own.firstSet(p.urlVariable); found {
		return address
	}
	return variable{value: p.defaultURL, source: "the default"}
}

// header returns the one that carries a key to the provider.
func (p provider) header(own *ownSetup, key variable) string {
	if isClaudeOAuth(key.value) {
		return "Authorization"
	}
	for _, name := range p.keyVariables {
		if strings.HasSuffix(name, "_TOKEN") && own.variables[name] == key {
			return "Authorization"
		}
	}
	return p.keyHeader
}

// isClaudeOAuth reports whether a key is what `claude setup-token` prints.
func isClaudeOAuth(key string) bool { return strings.HasPrefix(key, "sk-ant-oat") }

// connect takes the provider's key and address from its variables.
func (p provider) connect(s *Session) error {
	key, found := s.findKey(p.keyVariables...)
	if !found {
		return s.withoutKey(p.keyVariables[0])
	}
	return s.addRoute(route{address: p.address(s.own), key: key, keyHeader: p.header(s.own, key), certificates: nodeCertificates})
}

// otherProvider returns the one that a preset's definition names, unless that is its usual one.
func (s *Session) otherProvider(usual provider) (other provider, found bool) {
	other, found = providerNamed(s.namedProvider)
	return other, found && other.name != usual.name
}

// A customProgram is one that taskr does not know. It gets a provider's usual variables.
type customProgram struct{ provider provider }

func (customProgram) load(own *ownSetup) { own.consultCertificates(nodeCertificates) }

func (c customProgram) connect(s *Session) error { return c.provider.connect(s) }

func (c customProgram) configure(s *Session, needs *setup) error {
	if len(s.routes) > 0 {
		needs.setenv(c.provider.keyVariables[0], s.routes[0].standIn())
		needs.setenv(c.provider.urlVariable, s.routes[0].localURL())
	}
	return nil
}
