package agent

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/settings"
)

type provider struct {
	name string
	// keys are the variables that may hold a credential, the usual one first.
	keys               []string
	prefix             string // of its keys
	header             string
	baseVariable, base string
}

func providers() map[string]provider {
	return map[string]provider{
		"anthropic": {"anthropic", []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}, "sk-ant-", "X-Api-Key", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"},
		"openai":    {"openai", []string{"OPENAI_API_KEY", "CODEX_API_KEY"}, "sk-", "Authorization", "OPENAI_BASE_URL", "https://api.openai.com/v1"},
		"google":    {"google", []string{"GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"}, "AIza", "X-Goog-Api-Key", "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"},
	}
}

func (h Host) keyFile(agent string) string {
	return filepath.Join(h.Keys, url.PathEscape(agent)+".key")
}
func (h Host) loginFile(agent string) string {
	return filepath.Join(h.Keys, url.PathEscape(agent)+".login")
}

// findCredential prefers the environment, then a stored key, then a subscription.
func (s *Session) findCredential() error {
	if len(s.providers) == 0 {
		return nil
	}
	for _, p := range s.providers {
		for _, variable := range p.keys {
			if key := s.host.Env[variable]; key != "" {
				return s.useKey(p, key, strings.HasSuffix(variable, "_TOKEN"))
			}
		}
	}
	if key, err := os.ReadFile(s.host.keyFile(s.Name)); err == nil {
		for _, p := range s.providers {
			if len(s.providers) == 1 || strings.HasPrefix(string(key), p.prefix) {
				return s.useKey(p, string(key), false)
			}
		}
	}
	if _, err := os.Stat(s.host.loginFile(s.Name)); err == nil && s.login[1] != "" {
		s.shared = s.host.loginFile(s.Name)
		return nil
	}
	if len(s.network) > 0 && len(s.passed) > 0 {
		return nil // the user has arranged another provider
	}
	return &Error{"agent " + s.Name + " has no key", "set " + s.providers[0].keys[0] + ", or run `taskr login " + s.Name + "`"}
}

func (s *Session) useKey(p provider, key string, bearer bool) error {
	upstream, err := url.Parse(cmp.Or(s.host.Env[p.baseVariable], p.base))
	if err != nil || upstream.Host == "" || upstream.Scheme != "http" && upstream.Scheme != "https" {
		return &Error{p.baseVariable + " is not an http or https address", "correct or unset it"}
	}
	s.provider, s.oauth = p, strings.HasPrefix(key, "sk-ant-oat")
	s.endpoint = &confine.Endpoint{Name: "model", Upstream: upstream, Header: p.header, Value: strings.TrimSpace(key)}
	if bearer || s.oauth || p.header == "Authorization" {
		s.endpoint.Header, s.endpoint.Value = "Authorization", "Bearer "+s.endpoint.Value
	}
	return nil
}

// Upstream returns the model's host, if taskr stands between it and the agent.
func (s *Session) Upstream() string {
	if s.endpoint == nil {
		return ""
	}
	return s.endpoint.Upstream.Host
}

// Grants lists what the agent gets beyond the policy.
func (s *Session) Grants() []confine.Grant {
	var grants []confine.Grant
	add := func(kind, origin string, values ...string) {
		for _, value := range values {
			grants = append(grants, confine.Grant{Kind: kind, Value: value, Origin: origin})
		}
	}
	add("network", "agents."+s.Name, s.network...)
	add("env", "agents."+s.Name, s.passed...)
	if s.endpoint != nil {
		add("network", "its model, with the key added outside", s.endpoint.Upstream.Redacted())
	}
	if s.shared != "" {
		add("write", "its subscription login", s.shared)
		add("network", "its subscription login", s.loginHosts...)
	}
	return grants
}

func (s *Session) key() string { return "{{model.key}}" }

func (s *Session) baseURL() string {
	if s.endpoint == nil {
		return ""
	}
	return "http://{{model.host}}" + strings.TrimSuffix(s.endpoint.Upstream.Path, "/")
}

// StoreKey saves a key or a long-lived token.
func (a *Agent) StoreKey(host Host, key string) error {
	key = strings.TrimSpace(strings.TrimPrefix(key, "\ufeff"))
	switch {
	case len(a.providers) == 0:
		return &Error{"agent " + a.Name + " has no provider", "add provider under [agents." + a.Name + "]"}
	case key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return &Error{"that is not a key", "give one line with no spaces"}
	}
	return errors.Join(os.MkdirAll(host.Keys, 0o700), os.WriteFile(host.keyFile(a.Name), []byte(key), 0o600))
}

// StoreLogin copies the agent's own subscription login, and returns where it was.
func (a *Agent) StoreLogin(host Host) (string, error) {
	if a.login[0] == "" {
		return "", &Error{"agent " + a.Name + " has no subscription file that taskr shares", "give it a key or a long-lived token, such as that of `claude setup-token`"}
	}
	from := filepath.Join(host.Env["HOME"], a.login[0])
	data, err := settings.Read(from, settings.MaxSize)
	if err != nil {
		return "", &Error{"cannot read the login: " + err.Error(), "sign in with " + a.Name + " itself first"}
	}
	os.Remove(host.keyFile(a.Name))
	return from, errors.Join(os.MkdirAll(host.Keys, 0o700), os.WriteFile(host.loginFile(a.Name), data, 0o600))
}
