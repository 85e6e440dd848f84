package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/settings"
)

// Presets lists the built-in agents, each named as its program is.
func Presets() []string { return []string{"claude", "codex", "gemini", "opencode"} }

// The agents' own sandboxes cannot nest inside taskr's, so each is switched off.
func presets() map[string]Agent {
	const (
		claude = `claude --dangerously-skip-permissions --settings {"sandbox":{"enabled":false}}`
		codex  = " --dangerously-bypass-approvals-and-sandbox"
		gemini = "gemini --approval-mode=yolo --skip-trust"
	)
	all, f := providers(), strings.Fields
	return map[string]Agent{
		"claude": {
			Run: f(claude + " -p"), Resume: f(claude + " -p -c"), Interactive: f(claude), InteractiveResume: f(claude + " -c"),
			install: "run `npm install -g @anthropic-ai/claude-code`", providers: []provider{all["anthropic"]}, configure: configureClaude,
		},
		"codex": {
			Run: f("codex exec" + codex + " -"), Resume: f("codex exec resume --last" + codex + " -"),
			Interactive: f("codex" + codex), InteractiveResume: f("codex resume --last" + codex),
			install: "run `npm install -g @openai/codex`", providers: []provider{all["openai"]}, configure: configureCodex,
			login: [2]string{".codex/auth.json", "auth.json"}, loginHosts: f("chatgpt.com auth.openai.com api.openai.com"),
		},
		"gemini": {
			Run: f(gemini), Resume: f(gemini + " --resume latest"), Interactive: f(gemini), InteractiveResume: f(gemini + " --resume latest"),
			install: "run `npm install -g @google/gemini-cli`", providers: []provider{all["google"]}, configure: configureGemini,
			login:      [2]string{".gemini/oauth_creds.json", ".gemini/oauth_creds.json"},
			loginHosts: f("cloudcode-pa.googleapis.com oauth2.googleapis.com www.googleapis.com"),
		},
		"opencode": {
			Run: f("opencode run --auto"), Resume: f("opencode run --auto -c"), Interactive: f("opencode --auto"), InteractiveResume: f("opencode --auto -c"),
			install: "run `npm install -g opencode-ai`", providers: []provider{all["anthropic"], all["openai"], all["google"]}, configure: configureOpencode,
			login: [2]string{".local/share/opencode/auth.json", "data/opencode/auth.json"},
		},
	}
}

// modelIn returns `"model":…,` from a JSON file of the user's. Nothing else of it is taken: it may hold hooks and keys.
func modelIn(path string) string {
	var chosen struct{ Model json.RawMessage }
	if data, _ := os.ReadFile(path); json.Unmarshal(data, &chosen) != nil || chosen.Model == nil {
		return ""
	}
	return `"model":` + string(chosen.Model) + ","
}

func (s *Session) passOn(names ...string) {
	for _, name := range names {
		if value := s.host.Env[name]; value != "" {
			s.set(name, confine.Verbatim(value))
		}
	}
}

func configureClaude(s *Session) {
	own := cmp.Or(s.host.Env["CLAUDE_CONFIG_DIR"], s.host.Env["HOME"]+"/.claude")
	s.set("CLAUDE_CONFIG_DIR", s.state, "IS_SANDBOX", "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1", "DISABLE_AUTOUPDATER", "1")
	s.passOn("ANTHROPIC_MODEL")
	if s.endpoint != nil {
		// As an API key, the stand-in would have to be confirmed at each interactive start.
		variable := "ANTHROPIC_AUTH_TOKEN"
		if s.oauth {
			variable = "CLAUDE_CODE_OAUTH_TOKEN"
		}
		s.set("ANTHROPIC_BASE_URL", s.baseURL(), variable, s.key())
	}
	for _, name := range []string{"CLAUDE.md", "rules", "agents", "commands", "skills"} {
		s.inherit(own+"/"+name, name)
	}
	s.seeds["settings.json"] = "{" + modelIn(own+"/settings.json") + `"skipDangerousModePermissionPrompt":true}`
	s.seeds[".claude.json"] = `{"hasCompletedOnboarding":true,"bypassPermissionsModeAccepted":true,"projects":{` +
		settings.Quote(s.dir) + `:{"hasTrustDialogAccepted":true,"hasCompletedProjectOnboarding":true}}}`
}

func configureCodex(s *Session) {
	own := cmp.Or(s.host.Env["CODEX_HOME"], s.host.Env["HOME"]+"/.codex")
	s.set("CODEX_HOME", s.state)
	if s.endpoint != nil {
		// A provider of its own needs no sign-in, also when interactive.
		s.set("CODEX_API_KEY", s.key())
		s.CommandOptions = []string{"-c", `model_provider="taskr"`, "-c",
			fmt.Sprintf(`model_providers.taskr={name="OpenAI through taskr",base_url=%q,env_key="CODEX_API_KEY",wire_api="responses"}`, s.baseURL())}
	}
	var chosen struct {
		Model  string `toml:"model,omitempty"`
		Effort string `toml:"model_reasoning_effort,omitempty"`
	}
	data, _ := os.ReadFile(own + "/config.toml")
	_ = toml.Unmarshal(data, &chosen)
	model, _ := toml.Marshal(chosen)
	s.inherit(own+"/AGENTS.md", "AGENTS.md")
	s.seeds["config.toml"] = string(model) + "check_for_update_on_startup = false\n[analytics]\nenabled = false\n[features]\nplugins = false\n" +
		"[projects." + settings.Quote(s.dir) + "]\ntrust_level = \"trusted\"\n"
}

func configureGemini(s *Session) {
	own := cmp.Or(s.host.Env["GEMINI_CLI_HOME"], s.host.Env["HOME"]) + "/.gemini"
	s.set("GEMINI_CLI_HOME", s.state, "GEMINI_SANDBOX", "false")
	s.passOn("GEMINI_MODEL")
	method := "oauth-personal"
	if s.endpoint != nil {
		method = "gemini-api-key"
		s.set("GOOGLE_GEMINI_BASE_URL", s.baseURL(), "GEMINI_API_KEY", s.key())
	}
	s.inherit(own+"/GEMINI.md", ".gemini/GEMINI.md")
	s.seeds[".gemini/settings.json"] = "{" + modelIn(own+"/settings.json") + `"security":{"auth":{"selectedType":"` + method + `"}},` +
		`"privacy":{"usageStatisticsEnabled":false},"general":{"enableAutoUpdate":false,"enableAutoUpdateNotification":false}}`
}

func configureOpencode(s *Session) {
	own := cmp.Or(s.host.Env["XDG_CONFIG_HOME"], s.host.Env["HOME"]+"/.config") + "/opencode"
	s.set("XDG_DATA_HOME", s.state+"/data", "XDG_STATE_HOME", s.state+"/state", "OPENCODE_DISABLE_AUTOUPDATE", "1",
		"OPENCODE_DISABLE_MODELS_FETCH", "1", "OPENCODE_DISABLE_LSP_DOWNLOAD", "1")
	s.inherit(own+"/AGENTS.md", "AGENTS.md")
	// Without these it downloads its library for plugins, of which a task has none.
	s.home = map[string]string{
		".config/opencode/node_modules/.keep": "",
		".config/opencode/package-lock.json":  `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`,
	}
	config := "{" + modelIn(own+"/opencode.json") + `"instructions":[` + settings.Quote(s.state+"/AGENTS.md") + "]"
	if name := s.provider.name; s.endpoint != nil {
		base := s.baseURL()
		if version := map[string]string{"anthropic": "/v1", "google": "/v1beta"}[name]; !strings.HasSuffix(base, version) {
			base += version
		}
		config += fmt.Sprintf(`,"enabled_providers":[%[1]q],"provider":{%[1]q:{"options":{"baseURL":%q,"apiKey":%q}}}`, name, base, s.key())
	}
	s.set("OPENCODE_CONFIG_CONTENT", config+"}")
}
