package agent

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
)

func geminiPreset() Agent {
	interactive := strings.Fields("gemini --approval-mode=yolo --skip-trust " + choices)
	headless := slices.Concat(interactive, strings.Fields("--output-format stream-json"))
	return Agent{
		Run:                 headless,
		Resume:              headless,
		Interactive:         interactive,
		InteractiveResume:   interactive,
		needsTyping:         true, // a conversation that it is still loading replaces --prompt-interactive
		installHint:         "run `npm install -g @google/gemini-cli`",
		program:             &gemini{},
		variablesOfInterest: []string{"GEMINI_*", "GOOGLE_*"},
		archive: archive{
			files:      ".gemini/tmp/*/chats/session-*.jsonl",
			identify:   identifyGeminiConversation,
			beginFlag:  "--session-id",
			resumeFlag: "--resume",
			refusal:    "Error resuming session",
		},
		subscription: &subscription{
			onHost:  func(h Host) string { return filepath.Join(geminiHome(h), ".gemini/oauth_creds.json") },
			inState: ".gemini/oauth_creds.json",
			hosts:   []string{"cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"},
		},
	}
}

func geminiHome(h Host) string { return h.dir("GEMINI_CLI_HOME", ".") }

func identifyGeminiConversation(_ string, entries []archiveEntry) string {
	if !hasUserMessage(entries) {
		return ""
	}
	return entries[0].SessionID
}

// geminiKeys are those of settings.json that a task takes over.
var geminiKeys = []string{"model", "modelConfigs", "context", "skills", "agents", "billing"}

// geminiVariables shape its requests, and hold no secret.
var geminiVariables = []string{
	"GEMINI_MODEL", "GEMINI_API_KEY_AUTH_MECHANISM", "GOOGLE_GENAI_API_VERSION",
	"GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID", "GOOGLE_CLOUD_LOCATION",
}

// The ways in which Gemini CLI signs in.
const (
	geminiKey     = "gemini-api-key"
	geminiLogin   = "oauth-personal"
	geminiVertex  = "vertex-ai"
	geminiCompute = "compute-default-credentials"
)

const geminiVertexSwitch = "GOOGLE_GENAI_USE_VERTEXAI"

// gemini is Gemini CLI.
type gemini struct {
	settingsPath string
	settings     document
	signIn       string
}

func (g *gemini) load(own *ownSetup) {
	home := geminiHome(own.host)
	dir := filepath.Join(home, ".gemini")
	// Only the first of these files counts, and the environment outranks it.
	for _, path := range []string{filepath.Join(dir, ".env"), filepath.Join(home, ".env")} {
		if variables := own.settings(path, dotenvFormat); variables != nil {
			own.setVariables(path, own.unset(variables))
			break
		}
	}
	g.settingsPath = filepath.Join(dir, "settings.json")
	g.settings = own.settings(g.settingsPath, jsonFormat)
	own.consultCertificates(nodeCertificates)

	names := g.settings.table("context").texts("fileName")
	if !slices.Contains(names, "GEMINI.md") {
		names = append(names, "GEMINI.md")
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !filepath.IsLocal(name) }) {
		own.inheritInstructions(filepath.Join(dir, name), filepath.Join(".gemini", name), ".gemini/imports-of-"+filepath.Base(name))
	}
	own.inheritEach(dir, ".gemini", "agents", "commands", "skills")
	own.inherit(filepath.Join(home, ".agents/skills"), ".agents/skills")
	own.omitKeys(g.settingsPath, g.settings.without(geminiKeys...).without("mcpServers", "security", "$schema"))
	own.omitPaths(dir, "extensions")
}

func (g *gemini) connect(s *Session) error {
	s.ownModel = variable{value: g.settings.table("model").text("name"), source: g.settingsPath}
	const projectFile = ".gemini/settings.json"
	s.noteProjectModel(projectFile, s.own.projectSettings(projectFile, jsonFormat).table("model").text("name"))
	if model, found := s.own.firstSet("GEMINI_MODEL"); found {
		s.ownModel = model
	}
	if err := s.chooseServers(g.settings.table("mcpServers"), g.settingsPath); err != nil {
		return err
	}
	if choice, found := geminiProjectChoice(s.own); found {
		g.signIn = geminiKey
		if choice.key == geminiVertexSwitch {
			g.signIn = geminiVertex
		}
		return s.followProject(choice, "your environment")
	}
	if other, found := s.otherProvider(google); found {
		g.signIn = geminiKey
		return other.connect(s)
	}

	g.signIn = cmp.Or(g.settings.table("security", "auth").text("selectedType"), geminiSignInOf(s.own))
	if g.signIn == geminiVertex || g.signIn == geminiCompute {
		return s.connectDirectly("Vertex AI", "aiplatform.googleapis.com or your region's host", "GOOGLE_API_KEY or "+googleSecrets)
	}
	key, hasKey := s.findKey(google.keyVariables...)
	prefersLogin := g.signIn == geminiLogin && s.hasStoredLogin()
	g.signIn = geminiKey
	if prefersLogin || !hasKey {
		if s.hasStoredLogin() {
			g.signIn = geminiLogin
		}
		return s.withoutKey(google.keyVariables[0])
	}
	// A comma ends a header only where another name follows.
	next := regexp.MustCompile(`,(\s*[^,:]+:)`)
	headers := strings.Split(next.ReplaceAllString(s.own.getenv("GEMINI_CLI_CUSTOM_HEADERS"), "\n$1"), "\n")
	return s.addRoute(route{address: google.address(s.own), key: key, headers: parseHeaders(headers), certificates: nodeCertificates})
}

// geminiSignInOf returns the way that the variables choose.
func geminiSignInOf(own *ownSetup) string {
	switch {
	case own.getenv("GOOGLE_GENAI_USE_GCA") == "true":
		return geminiLogin
	case own.getenv(geminiVertexSwitch) == "true":
		return geminiVertex
	default:
		return geminiKey
	}
}

// geminiProjectChoice finds a variable in the checkout that would take Gemini CLI to another provider.
func geminiProjectChoice(own *ownSetup) (choice projectChoice, found bool) {
	file := ".gemini/.env"
	variables := own.projectSettings(file, dotenvFormat)
	if variables == nil {
		file = ".env"
		variables = own.projectSettings(file, dotenvFormat)
	}
	variables = own.unset(variables)
	if address := variables.text(google.urlVariable); address != "" && address != own.getenv(google.urlVariable) {
		return projectChoice{file: file, key: google.urlVariable}, true
	}
	if variables.text(geminiVertexSwitch) == "true" && own.getenv(geminiVertexSwitch) != "true" {
		return projectChoice{file: file, key: geminiVertexSwitch}, true
	}
	return projectChoice{}, false
}

func (g *gemini) configure(s *Session, needs *setup) error {
	needs.passOn(geminiVariables...)
	needs.setenv("GEMINI_CLI_HOME", confine.Verbatim(needs.stateDir))
	needs.setenv("GEMINI_SANDBOX", "false")
	if s.Model != "" {
		needs.setenv("GEMINI_MODEL", confine.Verbatim(s.Model))
	}
	if len(s.routes) > 0 {
		needs.setenv(google.urlVariable, s.routes[0].localURL())
		needs.setenv(google.keyVariables[0], s.routes[0].standIn())
	} else {
		needs.passOn(geminiVertexSwitch, "GOOGLE_VERTEX_BASE_URL", google.urlVariable)
	}
	needs.homeLinks[".gemini/skills"] = ".gemini/skills"
	needs.homeLinks[".agents/skills"] = ".agents/skills"

	settings := g.settings.only(geminiKeys...).with(document{
		"mcpServers": s.servers,
		"security":   document{"auth": document{"selectedType": g.signIn}},
		// These would use the network.
		"privacy": document{"usageStatisticsEnabled": false},
		"general": document{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
	})
	if context := settings.table("context"); context != nil {
		settings["context"] = context.without("includeDirectories") // the sandbox lacks them
	}
	return needs.addJSON(".gemini/settings.json", settings)
}
