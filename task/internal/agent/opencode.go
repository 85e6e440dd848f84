package agent

import (
	"encoding/json"
	"path/filepath"
	"strconv"
	"strings"
)

func opencodePreset() Agent {
	return Agent{
		Run:               strings.Fields("opencode run --auto --format json"),
		Resume:            strings.Fields("opencode run --auto --format json -c"),
		Interactive:       strings.Fields("opencode --auto"),
		InteractiveResume: strings.Fields("opencode --auto -c"),
		installHint:       "run `npm install -g opencode-ai`",
		// Anthropic precedes OpenAI, whose prefix "sk-" its keys have too.
		providers: []provider{anthropic, openAI, google},
		configure: configureOpencode,
		subscription: &subscription{
			inHome:  ".local/share/opencode/auth.json",
			inState: "data/opencode/auth.json",
		},
	}
}

// opencodeConfig is what opencode.json would hold. It goes into a variable,
// because each run has another address and stand-in for the model.
type opencodeConfig struct {
	Model            json.RawMessage             `json:"model,omitempty"`
	Instructions     []string                    `json:"instructions"`
	EnabledProviders []string                    `json:"enabled_providers,omitempty"`
	Providers        map[string]opencodeProvider `json:"provider,omitempty"`
}

type opencodeProvider struct {
	Options struct {
		BaseURL string `json:"baseURL"`
		APIKey  string `json:"apiKey"`
	} `json:"options"`
}

func configureOpencode(s *Session, needs *setup) error {
	needs.setenv("XDG_DATA_HOME", filepath.Join(needs.stateDir, "data"))
	needs.setenv("XDG_STATE_HOME", filepath.Join(needs.stateDir, "state"))
	needs.setenv("OPENCODE_DISABLE_AUTOUPDATE", "1")
	needs.setenv("OPENCODE_DISABLE_MODELS_FETCH", "1")
	needs.setenv("OPENCODE_DISABLE_LSP_DOWNLOAD", "1")
	// Without these it downloads its library for plugins, of which a task has none.
	needs.homeFiles = map[string]string{
		".config/opencode/node_modules/.keep": "",
		".config/opencode/package-lock.json":  `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`,
	}

	usersDir := s.host.opencodeDir()
	needs.inherit(filepath.Join(usersDir, "AGENTS.md"), "AGENTS.md")
	config := opencodeConfig{
		Model:        chosenModel(filepath.Join(usersDir, "opencode.json")),
		Instructions: []string{filepath.Join(needs.stateDir, "AGENTS.md")},
	}
	if s.Model != "" {
		config.Model = json.RawMessage(strconv.Quote(s.Model))
	}
	if s.model != nil {
		name := s.model.credential.provider.name
		config.EnabledProviders = []string{name}
		config.Providers = map[string]opencodeProvider{name: opencodeProviderFor(s.model)}
	}
	text, err := json.Marshal(config)
	if err != nil {
		return err
	}
	needs.setenv("OPENCODE_CONFIG_CONTENT", string(text))
	return nil
}

func opencodeProviderFor(m *model) opencodeProvider {
	// opencode wants the API's version in the address, where only OpenAI's usually has it.
	versions := map[string]string{anthropic.name: "/v1", google.name: "/v1beta"}
	version := versions[m.credential.provider.name]
	address := m.localURL()
	if !strings.HasSuffix(address, version) {
		address += version
	}
	var p opencodeProvider
	p.Options.BaseURL = address
	p.Options.APIKey = standInKey
	return p
}
