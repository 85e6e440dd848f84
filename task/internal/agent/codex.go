package agent

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

func codexPreset() Agent {
	const bypass = " --dangerously-bypass-approvals-and-sandbox"
	return Agent{
		Run:               strings.Fields("codex exec --json" + bypass + " -"),
		Resume:            strings.Fields("codex exec resume --json --last" + bypass + " -"),
		Interactive:       strings.Fields("codex" + bypass),
		InteractiveResume: strings.Fields("codex resume --last" + bypass),
		installHint:       "run `npm install -g @openai/codex`",
		providers:         []provider{openAI},
		configure:         configureCodex,
		subscription: &subscription{
			inHome:  ".codex/auth.json",
			inState: "auth.json",
			hosts:   []string{"chatgpt.com", "auth.openai.com", "api.openai.com"},
		},
	}
}

// codexModel is the part of the user's config.toml that a task takes over.
type codexModel struct {
	Name   string `toml:"model,omitempty"`
	Effort string `toml:"model_reasoning_effort,omitempty"`
}

// codexConfig is config.toml. The switches stay false: they turn off what would use the network.
type codexConfig struct {
	codexModel
	CheckForUpdate bool `toml:"check_for_update_on_startup"`
	Analytics      struct {
		Enabled bool `toml:"enabled"`
	} `toml:"analytics"`
	Features struct {
		Plugins bool `toml:"plugins"`
	} `toml:"features"`
	Projects map[string]codexProject `toml:"projects"`
}

type codexProject struct {
	TrustLevel string `toml:"trust_level"`
}

type codexProvider struct {
	Name        string `toml:"name"`
	BaseURL     string `toml:"base_url"`
	KeyVariable string `toml:"env_key"`
	WireAPI     string `toml:"wire_api"`
}

func configureCodex(s *Session, needs *setup) error {
	needs.setenv("CODEX_HOME", needs.stateDir)
	if s.model != nil {
		if err := pointCodexAt(s.model, needs); err != nil {
			return err
		}
	}

	if s.Model != "" {
		needs.options = append(needs.options, "-c", "model="+strconv.Quote(s.Model))
	}

	usersDir := s.host.codexDir()
	needs.inherit(filepath.Join(usersDir, "AGENTS.md"), "AGENTS.md")
	project := strings.ToValidUTF8(needs.workDir, "\ufffd") // TOML has no way to write other bytes
	config, err := toml.Marshal(codexConfig{
		codexModel: chosenCodexModel(filepath.Join(usersDir, "config.toml")),
		Projects:   map[string]codexProject{project: {TrustLevel: "trusted"}},
	})
	if err != nil {
		return err
	}
	needs.stateFiles["config.toml"] = string(config)
	return nil
}

// pointCodexAt gives Codex a provider of its own, which needs no sign-in, also when
// interactive. That goes on the command line, because each run has another address.
func pointCodexAt(m *model, needs *setup) error {
	const keyVariable = "CODEX_API_KEY"
	var providers struct {
		Taskr codexProvider `toml:"taskr,inline"`
	}
	providers.Taskr = codexProvider{
		Name:        "OpenAI through taskr",
		BaseURL:     m.localURL(),
		KeyVariable: keyVariable,
		WireAPI:     "responses",
	}
	assignment, err := toml.Marshal(providers) // taskr = {name = …}
	if err != nil {
		return err
	}
	needs.setenv(keyVariable, standInKey)
	needs.options = []string{
		"-c", `model_provider="taskr"`,
		"-c", "model_providers." + strings.TrimSpace(string(assignment)),
	}
	return nil
}

// chosenCodexModel returns as much of the user's choice as can be read.
func chosenCodexModel(path string) codexModel {
	var chosen codexModel
	if data, err := os.ReadFile(path); err == nil {
		_ = toml.Unmarshal(data, &chosen) // a fault in the file is for Codex to report, on the host
	}
	return chosen
}
