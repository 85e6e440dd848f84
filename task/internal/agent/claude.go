package agent

import (
	"encoding/json"
	"path/filepath"
	"strings"
)

// claudeInstructions are the user's files and directories that each task gets a copy of.
var claudeInstructions = []string{"CLAUDE.md", "rules", "agents", "commands", "skills"}

func claudePreset() Agent {
	const claude = `claude --dangerously-skip-permissions --settings {"sandbox":{"enabled":false}}`
	return Agent{
		Run:               strings.Fields(claude + " -p --output-format stream-json --verbose"),
		Resume:            strings.Fields(claude + " -p --output-format stream-json --verbose -c"),
		Interactive:       strings.Fields(claude),
		InteractiveResume: strings.Fields(claude + " -c"),
		installHint:       "run `npm install -g @anthropic-ai/claude-code`",
		providers:         []provider{anthropic},
		configure:         configureClaude,
	}
}

// claudeSettings is settings.json.
type claudeSettings struct {
	Model                json.RawMessage `json:"model,omitempty"`
	SkipPermissionPrompt bool            `json:"skipDangerousModePermissionPrompt"`
}

// claudeAnswers is .claude.json, which records the answers to the questions of a first start.
type claudeAnswers struct {
	Onboarded      bool                     `json:"hasCompletedOnboarding"`
	BypassAccepted bool                     `json:"bypassPermissionsModeAccepted"`
	Projects       map[string]claudeProject `json:"projects"`
}

type claudeProject struct {
	Trusted   bool `json:"hasTrustDialogAccepted"`
	Onboarded bool `json:"hasCompletedProjectOnboarding"`
}

func configureClaude(s *Session, needs *setup) error {
	needs.setenv("CLAUDE_CONFIG_DIR", needs.stateDir)
	needs.setenv("IS_SANDBOX", "1")
	needs.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
	needs.setenv("DISABLE_AUTOUPDATER", "1")
	needs.passOn(s.host, "ANTHROPIC_MODEL")
	if s.Model != "" {
		needs.options = []string{"--model", s.Model}
	}
	if s.model != nil {
		// As an API key, the stand-in would have to be confirmed at each interactive start.
		keyVariable := "ANTHROPIC_AUTH_TOKEN"
		if s.model.credential.isClaudeOAuth() {
			keyVariable = "CLAUDE_CODE_OAUTH_TOKEN"
		}
		needs.setenv("ANTHROPIC_BASE_URL", s.model.localURL())
		needs.setenv(keyVariable, standInKey)
	}

	usersDir := s.host.claudeDir()
	for _, name := range claudeInstructions {
		needs.inherit(filepath.Join(usersDir, name), name)
	}
	config := claudeSettings{
		Model:                chosenModel(filepath.Join(usersDir, "settings.json")),
		SkipPermissionPrompt: true,
	}
	if err := needs.addJSON("settings.json", config); err != nil {
		return err
	}
	return needs.addJSON(".claude.json", claudeAnswers{
		Onboarded:      true,
		BypassAccepted: true,
		Projects:       map[string]claudeProject{needs.workDir: {Trusted: true, Onboarded: true}},
	})
}
