package agent

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/taskr-dev/taskr/confine"
)

func opencodePreset() Agent {
	headless := strings.Fields("opencode run --auto --format json " + choices)
	interactive := strings.Fields("opencode --auto " + choices)
	return Agent{
		Run:                 headless,
		Resume:              headless,
		Interactive:         interactive,
		InteractiveResume:   interactive,
		needsTyping:         true, // it drops --prompt when it continues a conversation
		installHint:         "run `npm install -g opencode-ai`",
		program:             &opencode{},
		variablesOfInterest: []string{"OPENCODE_*"},
		archive: archive{
			files:      "data/opencode/opencode*.db",
			resumeFlag: "--session",
			latestFlag: "--continue",
			refusal:    "Session not found",
		},
		subscription: &subscription{onHost: opencodeAuthPath, inState: "data/opencode/auth.json"},
	}
}

func opencodeAuthPath(h Host) string {
	return filepath.Join(h.dir("XDG_DATA_HOME", ".local/share"), "opencode/auth.json")
}

// opencodeKeys are those of opencode.json that a task takes over as they are.
var opencodeKeys = []string{"model", "small_model", "agent", "mode", "default_agent", "command", "tools", "compaction"}

// opencodeDirs are the user's directories of agents, commands and skills. Each has two names.
var opencodeDirs = []string{"agent", "agents", "command", "commands", "skill", "skills"}

// opencode is the agent of that name.
type opencode struct {
	// config is all of the user's files, merged. configPath is the one that outranks the others.
	config     document
	configPath string
	// instructions are the entries of that key, with those that were copied as names in the state.
	instructions, copiedInstructions []string
	// The files of its own sign-ins, its last models, and all providers.
	authPath, recentPath, catalogPath string

	// providers are those that the task can use. Routed maps the ids of those that have a route to its index.
	providers []string
	routed    map[string]int
}

func (o *opencode) load(own *ownSetup) {
	host := own.host
	dir := filepath.Join(host.dir("XDG_CONFIG_HOME", ".config"), "opencode")
	o.configPath = filepath.Join(dir, "opencode.json")
	paths := []string{filepath.Join(dir, "config.json"), o.configPath, o.configPath + "c", own.getenv("OPENCODE_CONFIG")}
	if further := own.getenv("OPENCODE_CONFIG_DIR"); filepath.IsAbs(further) {
		paths = append(paths, filepath.Join(further, "opencode.json"), filepath.Join(further, "opencode.jsonc"))
		own.inheritEach(further, "config", opencodeDirs...)
	}
	for _, path := range paths {
		if config := own.settings(path, jsonFormat); config != nil {
			o.config = o.config.with(withFiles(own, config, filepath.Dir(path)))
			o.configPath = path
		}
	}
	inline, err := jsonFormat([]byte(own.getenv("OPENCODE_CONFIG_CONTENT")))
	if err != nil {
		own.fail("OPENCODE_CONFIG_CONTENT is malformed: "+err.Error(), "correct or unset it")
	}
	o.config = o.config.with(withFiles(own, inline, dir))

	cache := filepath.Join(host.dir("XDG_CACHE_HOME", ".cache"), "opencode")
	o.authPath = own.consult(opencodeAuthPath(host))
	o.recentPath = own.consult(filepath.Join(host.dir("XDG_STATE_HOME", ".local/state"), "opencode/model.json"))
	o.catalogPath = filepath.Join(cache, "models.json")
	own.consultCertificates(nodeCertificates)

	// It downloads its list of models and the program behind its search tools, which a task cannot do.
	own.inheritEach(cache, "cache", "models.json", "bin/rg")
	own.inheritEach(dir, "config", opencodeDirs...)
	own.inherit(filepath.Join(dir, "AGENTS.md"), "AGENTS.md")
	own.inheritEach(host.home(".claude"), "claude", "CLAUDE.md", "skills")
	own.inherit(host.home(".agents/skills"), "shared-skills")
	o.loadInstructions(own)
	taken := []string{"provider", "enabled_providers", "disabled_providers", "instructions", "mcp", "$schema"}
	own.omitKeys(o.configPath, o.config.without(opencodeKeys...).without(taken...))
	own.omitPaths(dir, "plugin", "plugins", "tool", "tools")
}

// loadInstructions copies the files that lie outside the project.
func (o *opencode) loadInstructions(own *ownSetup) {
	for _, entry := range o.config.texts("instructions") {
		if !filepath.IsAbs(entry) && !strings.HasPrefix(entry, "~/") {
			o.instructions = append(o.instructions, entry)
			continue
		}
		pattern := own.resolve("/", entry)
		matches := []string{pattern}
		if at := strings.IndexAny(pattern, "*?["); at >= 0 {
			own.consult(filepath.Dir(pattern[:at])) // a new file there could match
			matches, _ = filepath.Glob(pattern)     // a malformed pattern matches nothing
		}
		for _, path := range matches {
			name := fmt.Sprintf("instructions/%d.md", len(o.copiedInstructions))
			own.inherit(path, name)
			o.copiedInstructions = append(o.copiedInstructions, name)
		}
	}
}

// withFiles replaces each {file:PATH} by that file's text.
func withFiles(own *ownSetup, config document, dir string) document {
	reference := regexp.MustCompile(`\{file:([^}]+)\}`)
	return config.rewritten(func(text string) string {
		return reference.ReplaceAllStringFunc(text, func(match string) string {
			name := withVariables(own, reference.FindStringSubmatch(match)[1])
			return strings.TrimSpace(string(own.read(own.resolve(dir, name))))
		})
	})
}

// withVariables replaces each {env:NAME} by that variable's value. It is for
// what stays outside the sandbox: inside, opencode does it with the granted variables.
func withVariables(own *ownSetup, text string) string {
	reference := regexp.MustCompile(`\{env:([^}]+)\}`)
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		return own.getenv(reference.FindStringSubmatch(match)[1])
	})
}

func (o *opencode) configure(s *Session, needs *setup) error {
	needs.setenv("XDG_DATA_HOME", confine.Verbatim(filepath.Join(needs.stateDir, "data")))
	needs.setenv("XDG_STATE_HOME", confine.Verbatim(filepath.Join(needs.stateDir, "state")))
	needs.setenv("OPENCODE_DISABLE_AUTOUPDATE", "1")
	needs.setenv("OPENCODE_DISABLE_MODELS_FETCH", "1")
	needs.setenv("OPENCODE_DISABLE_LSP_DOWNLOAD", "1")
	needs.passOn("OPENCODE_DISABLE_CLAUDE_CODE*", "OPENCODE_ENABLE_EXA", "OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX")
	if s.direct != "" {
		needs.passOn("AWS_REGION", "AWS_PROFILE", "GOOGLE_CLOUD_PROJECT", "GOOGLE_VERTEX_*", "VERTEX_LOCATION", "AZURE_RESOURCE_NAME")
	}
	// Without these it downloads its library for plugins, of which a task has none.
	const dir = ".config/opencode/"
	needs.homeFiles[dir+"node_modules/.keep"] = ""
	needs.homeFiles[dir+"package-lock.json"] = `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`
	for _, name := range opencodeDirs {
		needs.homeLinks[dir+name] = "config/" + name
	}
	needs.homeLinks[dir+"AGENTS.md"] = "AGENTS.md"
	needs.homeLinks[".claude/CLAUDE.md"] = "claude/CLAUDE.md"
	needs.homeLinks[".claude/skills"] = "claude/skills"
	needs.homeLinks[".agents/skills"] = "shared-skills"
	needs.homeLinks[".cache/opencode/models.json"] = "cache/models.json"
	needs.homeLinks[".cache/opencode/bin/rg"] = "cache/bin/rg"

	// The repository's opencode.json outranks the user's settings, as it does without taskr.
	instructions := append([]string{}, o.instructions...)
	for _, name := range o.copiedInstructions {
		instructions = append(instructions, filepath.Join(needs.stateDir, name))
	}
	settings := o.config.only(opencodeKeys...).with(document{
		"instructions": instructions,
		"mcp":          s.servers,
		"provider":     o.providersInside(),
	})
	for key := range o.config.only("model", "small_model") {
		settings[key] = withVariables(s.own, o.config.text(key))
	}
	if s.ownModel.source == o.recentPath {
		settings["model"] = s.ownModel.value
	}
	needs.setenv("OPENCODE_CONFIG", confine.Verbatim(filepath.Join(needs.stateDir, "opencode.json")))
	if err := needs.addJSON("opencode.json", settings); err != nil {
		return err
	}

	// A variable outranks both, and can hold each run's address and stand-in.
	forced := document{"provider": o.routesInside(s)}
	if !s.sharesLogin && len(o.providers) > 0 {
		forced["enabled_providers"] = o.providers
	}
	if s.Model != "" {
		forced["model"] = confine.Verbatim(s.Model)
	}
	text, err := json.Marshal(forced)
	if err != nil {
		return err
	}
	needs.setenv("OPENCODE_CONFIG_CONTENT", string(text))
	return nil
}
