package agent

import (
	"encoding/json"
	"path/filepath"
	"strings"
)

func geminiPreset() Agent {
	const gemini = "gemini --approval-mode=yolo --skip-trust"
	return Agent{
		Run:               strings.Fields(gemini + " --output-format stream-json"),
		Resume:            strings.Fields(gemini + " --output-format stream-json --resume latest"),
		Interactive:       strings.Fields(gemini),
		InteractiveResume: strings.Fields(gemini + " --resume latest"),
		installHint:       "run `npm install -g @google/gemini-cli`",
		providers:         []provider{google},
		configure:         configureGemini,
		subscription: &subscription{
			inHome:  ".gemini/oauth_creds.json",
			inState: ".gemini/oauth_creds.json",
			hosts:   []string{"cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"},
		},
	}
}

// geminiSettings is settings.json. The switches stay false: they turn off what would use the network.
type geminiSettings struct {
	Model    json.RawMessage `json:"model,omitempty"`
	Security struct {
		Auth struct {
			SelectedType string `json:"selectedType"`
		} `json:"auth"`
	} `json:"security"`
	Privacy struct {
		UsageStatistics bool `json:"usageStatisticsEnabled"`
	} `json:"privacy"`
	General struct {
		AutoUpdate         bool `json:"enableAutoUpdate"`
		UpdateNotification bool `json:"enableAutoUpdateNotification"`
	} `json:"general"`
}

func configureGemini(s *Session, needs *setup) error {
	needs.setenv("GEMINI_CLI_HOME", needs.stateDir)
	needs.setenv("GEMINI_SANDBOX", "false")
	needs.passOn(s.host, "GEMINI_MODEL")
	if s.Model != "" {
		needs.setenv("GEMINI_MODEL", s.Model)
	}
	signIn := "oauth-personal"
	if s.model != nil {
		signIn = "gemini-api-key"
		needs.setenv("GOOGLE_GEMINI_BASE_URL", s.model.localURL())
		needs.setenv("GEMINI_API_KEY", standInKey)
	}

	usersDir := s.host.geminiDir()
	needs.inherit(filepath.Join(usersDir, "GEMINI.md"), ".gemini/GEMINI.md")
	config := geminiSettings{Model: chosenModel(filepath.Join(usersDir, "settings.json"))}
	config.Security.Auth.SelectedType = signIn
	return needs.addJSON(".gemini/settings.json", config)
}
