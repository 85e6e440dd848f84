package agent

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
)

func claudePreset() Agent {
	interactive := strings.Fields("claude --dangerously-skip-permissions " + choices)
	headless := slices.Concat(interactive, strings.Fields("-p --output-format stream-json --verbose"))
	return Agent{
		Run:                 headless,
		Resume:              headless,
		Interactive:         interactive,
		InteractiveResume:   interactive,
		installHint:         "run `npm install -g @anthropic-ai/claude-code`",
		program:             &claude{urlVariable: anthropic.urlVariable, keyVariable: "ANTHROPIC_AUTH_TOKEN"},
		variablesOfInterest: []string{"ANTHROPIC_*", "CLAUDE_CODE_*", "AWS_*", "GOOGLE_APPLICATION_CREDENTIALS"},
		archive: archive{
			files:      "projects/*/*.jsonl",
			identify:   identifyClaudeConversation,
			beginFlag:  "--session-id",
			resumeFlag: "--resume",
			refusal:    "No conversation found",
		},
	}
}

func identifyClaudeConversation(name string, entries []archiveEntry) string {
	id := strings.TrimSuffix(filepath.Base(name), ".jsonl")
	if strings.HasPrefix(id, "agent-") || !hasUserMessage(entries) {
		return ""
	}
	return id
}

// claudeKeys are those of settings.json that a task takes over. The others run commands or concern the terminal.
var claudeKeys = []string{
	"model", "fallbackModel", "modelOverrides", "availableModels", "advisorModel", "effortLevel", "alwaysThinkingEnabled",
	"agent", "outputStyle", "language", "attribution", "includeCoAuthoredBy", "includeGitInstructions",
}

// claudeVariables shape its requests, and hold no secret.
var claudeVariables = []string{
	"ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_*", "ANTHROPIC_SMALL_FAST_MODEL*", "ANTHROPIC_CUSTOM_MODEL_OPTION*",
	"ANTHROPIC_BETAS", "CLAUDE_CODE_SUBAGENT_MODEL", "CLAUDE_CODE_EFFORT_LEVEL", "CLAUDE_CODE_MAX_*",
	"CLAUDE_CODE_DISABLE_*", "CLAUDE_CODE_ATTRIBUTION_HEADER", "CLAUDE_CODE_EXTRA_BODY", "CLAUDE_CODE_AUTO_COMPACT_WINDOW",
	"CLAUDE_CODE_ENABLE_GATEWAY_MODEL_DISCOVERY", "MAX_THINKING_TOKENS", "MAX_MCP_OUTPUT_TOKENS", "API_TIMEOUT_MS",
	"DISABLE_PROMPT_CACHING*", "DISABLE_INTERLEAVED_THINKING", "ENABLE_PROMPT_CACHING*", "ENABLE_TOOL_SEARCH",
	"BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS", "BASH_MAX_OUTPUT_LENGTH", "MCP_TIMEOUT", "MCP_TOOL_TIMEOUT",
}

// A claudeCloud is a provider that a variable switches Claude Code to. It outranks every key.
type claudeCloud struct {
	name, variable string
	// hosts and secrets are what it usually has to be granted.
	hosts, secrets string
}

const (
	claudeFoundry = "CLAUDE_CODE_USE_FOUNDRY"
	awsSecrets    = "AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN"
	googleSecrets = "GOOGLE_APPLICATION_CREDENTIALS"
)

var claudeClouds = []claudeCloud{
	{"Amazon Bedrock", "CLAUDE_CODE_USE_BEDROCK", "bedrock-runtime.REGION.amazonaws.com", awsSecrets},
	{"Amazon Bedrock", "CLAUDE_CODE_USE_MANTLE", "bedrock-mantle.REGION.api.aws", awsSecrets},
	{"Vertex AI", "CLAUDE_CODE_USE_VERTEX", "REGION-aiplatform.googleapis.com and oauth2.googleapis.com", googleSecrets},
	{"Microsoft Foundry", claudeFoundry, "RESOURCE.services.ai.azure.com", "the variables of your Azure sign-in"},
	{"Claude on AWS", "CLAUDE_CODE_USE_ANTHROPIC_AWS", "its host", "ANTHROPIC_AWS_API_KEY"},
	{"Claude on Google Cloud", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "its host", googleSecrets},
}

// claudeCloudVariables say where in a cloud the model is, and hold no secret.
var claudeCloudVariables = []string{
	"CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "ANTHROPIC_BEDROCK_*",
	"ANTHROPIC_VERTEX_*", "CLOUD_ML_REGION", "VERTEX_REGION_*", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT",
	"ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_AWS_BASE_URL", "ANTHROPIC_AWS_WORKSPACE_ID",
	"ANTHROPIC_GOOGLE_CLOUD_*",
}

// claudeAddresses are the variables that name a model's address.
var claudeAddresses = []string{"ANTHROPIC_BASE_URL", "ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE"}

// claudeProjectFiles are its settings in a checkout. The later outranks the earlier.
var claudeProjectFiles = []string{".claude/settings.json", ".claude/settings.local.json"}

// claude is Claude Code.
type claude struct {
	settingsPath string
	settings     document
	// managed holds the variables of the machine's own settings, which outrank everything, also in the sandbox.
	managed document
	// accountPath is .claude.json, which has the MCP servers and a key from the Console.
	accountPath string

	// The route's address and stand-in go into these variables. As an API key,
	// the stand-in would have to be confirmed at each interactive start.
	urlVariable, keyVariable string
}

// claudeFormat is JSON without comments or trailing commas, in which env names plain values.
func claudeFormat(data []byte) (document, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return document{}, nil
	}
	var d document
	if err := json.Unmarshal(data, &d); err != nil {
		return nil, err
	}
	variables, isTable := asDocument(d["env"])
	if d["env"] != nil && !isTable {
		return nil, errors.New("env is not an object")
	}
	for _, name := range variables.keys() {
		switch variables[name].(type) {
		case []any, map[string]any:
			return nil, fmt.Errorf("%s in env is not a string", name)
		}
	}
	return d, nil
}

func (c *claude) load(own *ownSetup) {
	dir := own.host.dir("CLAUDE_CONFIG_DIR", ".claude")
	c.settingsPath = filepath.Join(dir, "settings.json")
	c.settings = own.settings(c.settingsPath, claudeFormat)
	own.setVariables(c.settingsPath, c.settings.table("env"))
	managedPath := own.host.etc("claude-code/managed-settings.json")
	c.managed = own.settings(managedPath, claudeFormat).table("env")
	own.setVariables(managedPath, c.managed)
	c.accountPath = own.consult(filepath.Join(own.host.dir("CLAUDE_CONFIG_DIR", "."), ".claude.json"))
	own.consultCertificates(nodeCertificates, "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY")

	own.inheritInstructions(filepath.Join(dir, "CLAUDE.md"), "CLAUDE.md", "imports")
	own.inheritInstructions(filepath.Join(dir, "rules"), "rules", "imports-of-rules")
	own.inheritEach(dir, "", "agents", "commands", "skills", "output-styles")
	own.omitKeys(c.settingsPath, c.settings.without(claudeKeys...).without("env", "$schema"))
	own.omitPaths(dir, "hooks", "plugins/installed_plugins.json")
}

func (c *claude) connect(s *Session) error {
	s.ownModel = variable{value: c.settings.text("model"), source: c.settingsPath}
	for _, file := range claudeProjectFiles {
		s.noteProjectModel(file, s.own.projectSettings(file, jsonFormat).text("model"))
	}
	if model, found := s.own.firstSet("ANTHROPIC_MODEL"); found {
		s.ownModel = model
	}
	account := s.own.settings(c.accountPath, jsonFormat)
	servers := account.table("mcpServers").with(account.table("projects", s.own.host.Checkout, "mcpServers"))
	if err := s.chooseServers(servers, c.accountPath); err != nil {
		return err
	}
	if choice, found := claudeProjectChoice(s.own); found {
		return s.followProject(choice, "your environment or "+c.settingsPath)
	}
	if other, found := s.otherProvider(anthropic); found {
		return other.connect(s)
	}

	r := route{
		headers:      parseHeaders(strings.Split(s.own.getenv("ANTHROPIC_CUSTOM_HEADERS"), "\n")),
		certificates: nodeCertificates,
	}
	r.headers.Del("Anthropic-Beta") // configure passes it on, to be joined with Claude Code's own
	var err error
	r.client, err = claudeClientCertificate(s.own)
	if err != nil {
		return err
	}
	for _, cloud := range claudeClouds {
		if isOn(s.own.getenv(cloud.variable)) {
			return c.connectCloud(s, cloud, r)
		}
	}
	if c.managed.text(anthropic.urlVariable) != "" {
		return s.connectDirectly("the gateway in the machine's managed settings", "its host", "the variable of its key")
	}
	return c.connectAnthropic(s, r, account)
}

func isOn(value string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(value)))
}

// claudeProjectChoice finds a variable in the checkout's settings that would take Claude Code to another provider.
func claudeProjectChoice(own *ownSetup) (choice projectChoice, found bool) {
	var outranked []string
	for _, file := range slices.Backward(claudeProjectFiles) {
		variables := own.projectSettings(file, jsonFormat).table("env").without(outranked...)
		for _, name := range variables.keys() {
			isSwitch := slices.ContainsFunc(claudeClouds, func(cloud claudeCloud) bool { return cloud.variable == name })
			switchDiffers := isSwitch && isOn(variables.text(name)) != isOn(own.getenv(name))
			addressDiffers := slices.Contains(claudeAddresses, name) && variables.text(name) != own.getenv(name)
			if switchDiffers || addressDiffers {
				return projectChoice{file: file, key: name}, true
			}
		}
		outranked = variables.keys()
	}
	return projectChoice{}, false
}

func claudeClientCertificate(own *ownSetup) ([]tls.Certificate, error) {
	path := own.getenv("CLAUDE_CODE_CLIENT_CERT")
	if path == "" {
		return nil, nil
	}
	certificate, err := tls.X509KeyPair(own.read(path), own.read(own.getenv("CLAUDE_CODE_CLIENT_KEY")))
	if err != nil {
		return nil, &Error{
			Problem: "cannot use the client certificate: " + err.Error(),
			Remedy:  "give CLAUDE_CODE_CLIENT_CERT and CLAUDE_CODE_CLIENT_KEY the absolute paths of PEM files without a passphrase",
		}
	}
	return []tls.Certificate{certificate}, nil
}

// connectCloud keeps a key of Foundry outside. To any other cloud the agent signs in by itself.
func (c *claude) connectCloud(s *Session, cloud claudeCloud, r route) error {
	c.urlVariable = "ANTHROPIC_FOUNDRY_BASE_URL"
	c.keyVariable = "ANTHROPIC_FOUNDRY_API_KEY"
	key, hasKey := s.own.firstSet(c.keyVariable)
	if cloud.variable != claudeFoundry || !hasKey {
		return s.connectDirectly(cloud.name, cloud.hosts, cloud.secrets)
	}
	r.key = key
	r.address = variable{value: s.own.getenv(c.urlVariable), source: c.urlVariable}
	if resource, found := s.own.firstSet("ANTHROPIC_FOUNDRY_RESOURCE"); found && r.address.value == "" {
		r.address = variable{value: "https://" + resource.value + ".services.ai.azure.com/anthropic", source: resource.source}
	}
	return s.addRoute(r)
}

func (c *claude) connectAnthropic(s *Session, r route, account document) error {
	hasHelper := c.settings.text("apiKeyHelper") != ""
	variables := []string{"ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"}
	if !hasHelper {
		variables = append(variables, "CLAUDE_CODE_OAUTH_TOKEN")
	}
	key, found := s.findKey(variables...)
	switch {
	case found:
	case hasHelper:
		return &Error{
			Problem: "agent " + s.Name + " has its key from apiKeyHelper, and taskr runs no command outside the sandbox",
			Remedy:  "put what the helper prints in ANTHROPIC_AUTH_TOKEN, or pipe it to `taskr login " + s.Name + "`",
		}
	case account.text("primaryApiKey") != "":
		key = variable{value: account.text("primaryApiKey"), source: c.accountPath}
	default:
		return s.withoutKey(anthropic.keyVariables[0])
	}
	r.address = anthropic.address(s.own)
	r.key = key
	r.keyHeader = anthropic.header(s.own, key)
	// With a token and a key, Claude Code sends both.
	apiKey, hasAPIKey := s.own.firstSet("ANTHROPIC_API_KEY")
	if hasAPIKey && apiKey != key && r.headers.Get(anthropic.keyHeader) == "" {
		r.headers.Set(anthropic.keyHeader, strings.TrimSpace(apiKey.value))
	}

	if isClaudeOAuth(key.value) || key == s.own.variables["CLAUDE_CODE_OAUTH_TOKEN"] {
		c.keyVariable = "CLAUDE_CODE_OAUTH_TOKEN"
	}
	return s.addRoute(r)
}

func (c *claude) configure(s *Session, needs *setup) error {
	needs.passOn(claudeVariables...)
	needs.setenv("CLAUDE_CONFIG_DIR", confine.Verbatim(needs.stateDir))
	needs.setenv("IS_SANDBOX", "1")
	needs.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
	needs.setenv("DISABLE_AUTOUPDATER", "1")
	if s.Model != "" {
		needs.setenv("ANTHROPIC_MODEL", confine.Verbatim(s.Model))
	}
	// Instructions name a skill's scripts by their place in the home.
	needs.homeLinks[".claude/skills"] = "skills"

	// Settings on the command line outrank those of the repository.
	forced := document{"sandbox": document{"enabled": false}}
	if len(s.routes) > 0 {
		c.pointAt(s.routes[0], needs)
		forced["env"] = document{c.urlVariable: s.routes[0].localURL()}
	} else {
		needs.passOn(claudeCloudVariables...)
		needs.passOn(anthropic.urlVariable)
	}
	text, err := json.Marshal(forced)
	if err != nil {
		return err
	}
	needs.options = []string{"--settings", string(text)}

	settings := c.settings.only(claudeKeys...).with(document{
		"skipDangerousModePermissionPrompt": true,
		// WebFetch would first ask the vendor's host, which is not granted. The sandbox decides what it may reach.
		"skipWebFetchPreflight": true,
	})
	if err := needs.addJSON("settings.json", settings); err != nil {
		return err
	}
	// This answers the questions of a first start.
	project := document{"hasTrustDialogAccepted": true, "hasCompletedProjectOnboarding": true}
	return needs.addJSON(".claude.json", document{
		"hasCompletedOnboarding":        true,
		"bypassPermissionsModeAccepted": true,
		"projects":                      document{needs.workDir: project},
		"mcpServers":                    s.servers,
	})
}

func (c *claude) pointAt(r route, needs *setup) {
	needs.passOn(claudeFoundry)
	needs.setenv(c.urlVariable, r.localURL())
	needs.setenv(c.keyVariable, r.standIn())
	headers := parseHeaders(strings.Split(needs.own.getenv("ANTHROPIC_CUSTOM_HEADERS"), "\n"))
	if betas := headers.Get("Anthropic-Beta"); betas != "" {
		needs.setenv("ANTHROPIC_CUSTOM_HEADERS", "anthropic-beta: "+confine.Verbatim(betas))
	}
}
