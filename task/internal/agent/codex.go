package agent

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/taskr-dev/taskr/confine"
)

func codexPreset() Agent {
	const bypass = " --dangerously-bypass-approvals-and-sandbox"
	headless := strings.Fields("codex exec " + choices + " --json" + bypass + " -")
	interactive := strings.Fields("codex " + choices + bypass)
	return Agent{
		Run:                 headless,
		Resume:              headless,
		Interactive:         interactive,
		InteractiveResume:   interactive,
		installHint:         "run `npm install -g @openai/codex`",
		program:             &codex{},
		variablesOfInterest: []string{"OPENAI_*", "CODEX_*", "AZURE_OPENAI_*"},
		archive: archive{
			files:      "sessions/*/*/*/rollout-*.jsonl",
			identify:   identifyCodexConversation,
			resumeFlag: "resume",
			refusal:    "no rollout found",
		},
		subscription: &subscription{
			onHost:  func(h Host) string { return filepath.Join(codexDir(h), "auth.json") },
			inState: "auth.json",
			hosts:   []string{"chatgpt.com", "auth.openai.com", "api.openai.com"},
		},
	}
}

func codexDir(h Host) string { return h.dir("CODEX_HOME", ".codex") }

func identifyCodexConversation(_ string, entries []archiveEntry) string {
	if len(entries) < 2 || strings.HasPrefix(string(entries[0].Payload.Source), "{") {
		return ""
	}
	return entries[0].Payload.ID
}

// codexKeys are those of config.toml that a task takes over as they are.
var codexKeys = []string{
	"model", "review_model", "model_reasoning_*", "model_verbosity", "model_context_window", "model_auto_compact_token_limit",
	"model_supports_reasoning_summaries", "plan_mode_reasoning_effort", "service_tier", "personality", "web_search", "tools",
	"instructions", "developer_instructions", "compact_prompt", "project_doc_*", "tool_output_token_limit",
}

// codexFileKeys name files, which a task gets a copy of.
var codexFileKeys = []string{"model_instructions_file", "model_catalog_json"}

// codexProviderKeys choose the provider.
var codexProviderKeys = []string{"model_provider", "model_providers", "openai_base_url", "chatgpt_base_url"}

// codexLocalServers are the built-in providers that need no key.
var codexLocalServers = map[string]string{"ollama": "http://localhost:11434/v1", "lmstudio": "http://localhost:1234/v1"}

const (
	codexCertificates = "CODEX_CA_CERTIFICATE"
	codexKeyVariable  = "CODEX_API_KEY"
)

// codex is Codex CLI.
type codex struct {
	configPath string
	config     document
	// profiles are the files that --profile can name, and profile is the one that the user's command names.
	profiles map[string]document
	profile  string
	authPath string
	// provider is the table of the provider that is in use.
	provider document
}

func (c *codex) load(own *ownSetup) {
	dir := codexDir(own.host)
	c.configPath = filepath.Join(dir, "config.toml")
	c.config = own.settings(own.host.etc("codex/config.toml"), tomlFormat).with(own.settings(c.configPath, tomlFormat))
	c.config = c.config.with(c.config.table("profiles", c.config.text("profile")))
	c.authPath = own.consult(filepath.Join(dir, "auth.json"))
	envPath := filepath.Join(dir, ".env")
	own.setVariables(envPath, own.settings(envPath, dotenvFormat).without("CODEX_*"))
	own.consultCertificates(codexCertificates)

	c.profiles = map[string]document{}
	entries, _ := os.ReadDir(dir) // without the directory there are none
	for _, entry := range entries {
		if name, isProfile := strings.CutSuffix(entry.Name(), ".config.toml"); isProfile {
			c.profiles[name] = own.settings(filepath.Join(dir, entry.Name()), tomlFormat)
		}
	}
	for _, key := range codexFileKeys {
		if name := c.config.text(key); name != "" {
			own.inherit(own.resolve(dir, name), key)
		}
	}
	own.inheritEach(dir, "", "AGENTS.md", "AGENTS.override.md", "prompts", "skills")
	own.inherit(own.host.home(".agents/skills"), "shared-skills")
	taken := slices.Concat(codexKeys, codexFileKeys, codexProviderKeys, []string{"mcp_servers", "projects"})
	own.omitKeys(c.configPath, c.config.without(taken...))
	own.omitPaths(dir, "hooks.json", "plugins")
}

func (c *codex) connect(s *Session) error {
	option := regexp.MustCompile(`\bcodex\b.* (?:-p|--profile)[ =]([\w-]+)`)
	if match := option.FindStringSubmatch(strings.Join(s.Run, " ") + "\n" + strings.Join(s.Interactive, " ")); match != nil {
		c.profile = match[1]
		c.config = c.config.with(c.config.table("profiles", c.profile)).with(c.profiles[c.profile])
	}
	s.ownModel = variable{value: c.config.text("model"), source: c.configPath}
	const projectFile = ".codex/config.toml"
	s.noteProjectModel(projectFile, s.own.projectSettings(projectFile, tomlFormat).text("model"))
	if err := s.chooseServers(c.config.table("mcp_servers"), c.configPath); err != nil {
		return err
	}
	if other, found := s.otherProvider(openAI); found {
		c.provider = document{"name": other.name}
		return other.connect(s)
	}

	id := cmp.Or(c.config.text("model_provider"), openAI.name)
	c.provider = c.config.table("model_providers", id)
	switch {
	case id == openAI.name:
		return c.connectOpenAI(s)
	case codexLocalServers[id] != "" && c.provider == nil:
		c.provider = document{"name": id, "base_url": cmp.Or(s.own.getenv("CODEX_OSS_BASE_URL"), codexLocalServers[id])}
	case c.provider.text("base_url") == "" && c.provider.text("env_key") == "", len(c.provider.only("auth", "aws", "gateway_oauth")) > 0:
		return s.connectDirectly("the provider "+id, "its hosts", "the variables that it signs in with")
	}
	return c.connectProvider(s, id)
}

// connectOpenAI is for the built-in provider.
func (c *codex) connectOpenAI(s *Session) error {
	c.provider = document{
		"name":             "OpenAI",
		"env_http_headers": document{"OpenAI-Organization": "OPENAI_ORGANIZATION", "OpenAI-Project": "OPENAI_PROJECT"},
	}
	address := openAI.address(s.own)
	if configured := c.config.text("openai_base_url"); configured != "" {
		address = variable{value: configured, source: "openai_base_url in " + c.configPath}
	}
	key, found := c.openAIKey(s)
	// Codex itself does not read this variable, so the key that it has saved is not for that address.
	if address == s.own.variables[openAI.urlVariable] {
		key, found = s.findKey(codexKeyVariable, openAI.keyVariables[0])
	}
	if !found {
		return s.withoutKey(openAI.keyVariables[0])
	}
	return c.addRoute(s, address, key)
}

// openAIKey follows Codex, whose own sign-in outranks OPENAI_API_KEY. What `taskr login` has stored takes that sign-in's place.
func (c *codex) openAIKey(s *Session) (key variable, found bool) {
	if key, found := s.own.firstSet(codexKeyVariable); found {
		return key, true
	}
	if _, hasStoredKey := s.storedKey(); !hasStoredKey {
		if s.hasStoredLogin() {
			return variable{}, false
		}
		auth := s.own.settings(c.authPath, jsonFormat)
		if saved := auth.text("OPENAI_API_KEY"); saved != "" && auth.text("auth_mode") != "chatgpt" {
			return variable{value: saved, source: c.authPath}, true
		}
	}
	return s.findKey(openAI.keyVariables[0])
}

// connectProvider is for one that the user has defined.
func (c *codex) connectProvider(s *Session, id string) error {
	table := "[model_providers." + id + "] in " + c.configPath
	address := variable{value: cmp.Or(c.provider.text("base_url"), openAI.defaultURL), source: "base_url of " + table}
	var key variable
	var found bool
	switch name := c.provider.text("env_key"); {
	case slices.Contains(openAI.keyVariables, name):
		if key, found = s.findKey(name); !found {
			return s.noKey("set " + name + ", or run `taskr login " + s.Name + "`")
		}
	case name != "":
		if key, found = s.own.firstSet(name); !found {
			return s.noKey("set " + name + ", which is env_key of " + table)
		}
	case c.provider.text("experimental_bearer_token") != "":
		key = variable{value: c.provider.text("experimental_bearer_token"), source: table}
	case c.provider.text("requires_openai_auth") == "true":
		if key, found = c.openAIKey(s); !found {
			return s.withoutKey(openAI.keyVariables[0])
		}
	}
	return c.addRoute(s, address, key)
}

func (c *codex) addRoute(s *Session, address, key variable) error {
	r := route{
		address:      address,
		key:          key,
		headers:      headersOf(c.provider.table("http_headers")),
		query:        url.Values{},
		certificates: codexCertificates,
	}
	fromVariables := c.provider.table("env_http_headers")
	for header := range fromVariables {
		if value := strings.TrimSpace(s.own.getenv(fromVariables.text(header))); value != "" {
			r.headers.Set(header, value)
		}
	}
	query := c.provider.table("query_params")
	for name := range query {
		r.query.Set(name, query.text(name))
	}
	return s.addRoute(r)
}

func (c *codex) configure(s *Session, needs *setup) error {
	needs.setenv("CODEX_HOME", confine.Verbatim(needs.stateDir))
	needs.homeLinks[".codex/skills"] = "skills"
	needs.homeLinks[".agents/skills"] = "shared-skills"

	project := strings.ToValidUTF8(needs.workDir, "\ufffd") // TOML has no way to write other bytes
	config := c.config.only(codexKeys...).with(document{
		// These would use the network.
		"check_for_update_on_startup": false,
		"analytics":                   document{"enabled": false},
		// Its background server would copy the whole program into each task, and cannot start under isolation landlock.
		"features": document{"plugins": false, "daemon_auto_start": false},
		// A login shell's profile would reset PATH.
		"allow_login_shell": false,
		"projects":          document{project: document{"trust_level": "trusted"}},
		"mcp_servers":       withSandboxVariables(s.servers),
	})
	for key := range c.config.only(codexFileKeys...) {
		config[key] = filepath.Join(needs.stateDir, key)
	}
	if s.Model != "" {
		config["model"] = s.Model
	}
	if len(s.routes) == 0 {
		config = config.with(c.ownProvider())
		needs.passOn("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE")
	}
	config = config.rewritten(confine.Verbatim)
	if len(s.routes) > 0 {
		config = config.with(c.providerFor(s.routes[0]))
		needs.setenv(codexKeyVariable, s.routes[0].standIn())
	}
	text, err := toml.Marshal(config)
	if err != nil {
		return err
	}
	// Each run has another address, which can be filled in only in the home.
	const inHome = ".config/taskr-codex.toml"
	needs.homeFiles[inHome] = string(text)
	needs.stateLinks["config.toml"] = inHome
	if c.profile != "" {
		needs.stateFiles[c.profile+".config.toml"] = nil // its settings are in config.toml
	}
	return nil
}

// ownProvider returns the user's choice as it is, for a provider that Codex signs in to by itself.
func (c *codex) ownProvider() document {
	choice := c.config.only(codexProviderKeys...)
	choice["model_providers"] = c.config.table("model_providers").only(c.config.text("model_provider"))
	return choice
}

// providerFor gives Codex a provider that leads to a route. It needs no sign-in, also when interactive.
func (c *codex) providerFor(r route) document {
	provider := c.provider.only("name", "wire_api", "request_max_retries", "stream_*").rewritten(confine.Verbatim)
	provider["base_url"] = r.localURL()
	provider["env_key"] = codexKeyVariable
	// Codex shapes its requests for Azure, which it knows by the name or by the address.
	azure := regexp.MustCompile(`(?i)(openai|cognitiveservices|aoai)\.azure\.|azure-api\.|azurefd\.|windows\.net/openai`)
	if azure.MatchString(r.address.value) {
		provider["name"] = "Azure"
	}
	return document{"model_provider": "taskr", "model_providers": document{"taskr": provider}}
}

// withSandboxVariables lets the MCP servers that Codex starts find the sandbox's proxy. It gives them few variables.
func withSandboxVariables(servers document) document {
	result := servers.with(nil)
	for name := range servers {
		server := servers.table(name)
		if server["command"] == nil {
			continue
		}
		variables := slices.Concat(server.texts("env_vars"), proxyVariables, []string{"NODE_USE_ENV_PROXY", nodeCertificates})
		result[name] = server.with(document{"env_vars": variables})
	}
	return result
}
