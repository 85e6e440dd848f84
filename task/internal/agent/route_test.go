package agent

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/settings"
)

const (
	claudeFile   = ".claude/settings.json"
	codexFile    = ".codex/config.toml"
	geminiFile   = ".gemini/settings.json"
	opencodeFile = ".config/opencode/opencode.json"
)

var cloudGrants = settings.Agent{Network: []string{"cloud.test"}, Env: []string{"CLOUD_KEY"}}

// Every secret has the word "secret" in it, and none of those may get inside.
func TestKeyGoesWhereTheAgentWouldSendIt(t *testing.T) {
	for _, c := range []struct {
		name, agent string
		user        user
		// outside is what the endpoints do, and inside has words that the agent must get.
		outside, inside string
	}{
		{"the vendor", "claude", user{env: "ANTHROPIC_API_KEY=secret"}, "https://api.anthropic.com X-Api-Key=secret", "ANTHROPIC_AUTH_TOKEN={{"},
		{"a long-lived token", "claude", user{files: files{"keys/claude.key": "sk-ant-oat-secret"}},
			"https://api.anthropic.com Authorization=Bearer sk-ant-oat-secret", "CLAUDE_CODE_OAUTH_TOKEN={{"},
		{"a key of the Console", "claude", user{files: files{".claude.json": `{"primaryApiKey": "secret"}`}}, "https://api.anthropic.com X-Api-Key=secret", ""},
		{"settings outrank variables, and both keys are sent", "claude", user{
			env:   "ANTHROPIC_BASE_URL=http://shell ANTHROPIC_API_KEY=secret1 ANTHROPIC_DEFAULT_OPUS_MODEL=big",
			files: files{claudeFile: "\ufeff" + `{"env": {"ANTHROPIC_BASE_URL": "http://gw/a", "ANTHROPIC_AUTH_TOKEN": "secret2", "API_TIMEOUT_MS": 3000000,` + "\r\n" + `"ANTHROPIC_CUSTOM_HEADERS": "x-team: secret3\r\nanthropic-beta: new", "OTHER": "secret4"}}`},
		}, "http://gw/a Authorization=Bearer secret2 X-Api-Key=secret1 X-Team=secret3", "OPUS_MODEL=big API_TIMEOUT_MS=3000000 anthropic-beta:"},
		{"a project that agrees", "claude", user{
			env:   "ANTHROPIC_BASE_URL=http://gw ANTHROPIC_AUTH_TOKEN=secret",
			files: files{"project/" + claudeFile: `{"env": {"ANTHROPIC_BASE_URL": "http://gw"}}`},
		}, "http://gw Authorization=Bearer secret", `"env":{"ANTHROPIC_BASE_URL":"http://{{`},
		{"a project's gateway, by the agent's own grants", "claude", user{
			env:        "ANTHROPIC_API_KEY=secret CLOUD_KEY=granted",
			files:      files{"project/" + claudeFile: `{"env": {"ANTHROPIC_BASE_URL": "http://cloud.test"}}`},
			definition: cloudGrants,
		}, "", "CLOUD_KEY=granted"},
		{"Foundry", "claude", user{env: "CLAUDE_CODE_USE_FOUNDRY=1 ANTHROPIC_FOUNDRY_RESOURCE=r ANTHROPIC_FOUNDRY_API_KEY=secret ANTHROPIC_API_KEY=secret2"},
			"https://r.services.ai.azure.com/anthropic =secret", "CLAUDE_CODE_USE_FOUNDRY=1 ANTHROPIC_FOUNDRY_API_KEY={{"},
		{"Bedrock outranks a key", "claude", user{
			env:        "ANTHROPIC_API_KEY=secret AWS_SECRET_ACCESS_KEY=secret AWS_REGION=eu CLOUD_KEY=granted",
			files:      files{claudeFile: `{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}`},
			definition: cloudGrants,
		}, "", "CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=eu CLOUD_KEY=granted"},

		{"the vendor", "codex", user{env: "OPENAI_API_KEY=secret OPENAI_PROJECT=p"}, "https://api.openai.com/v1 =secret Openai-Project=p", ""},
		{"its own sign-in", "codex", user{
			env:   "OPENAI_API_KEY=secret1 OPENAI_BASE_URL=http://shell",
			files: files{codexFile: `openai_base_url = "http://gw/v1"`, ".codex/auth.json": `{"OPENAI_API_KEY": "secret2"}`},
		}, "http://gw/v1 =secret2", ""},
		{"a variable's address gets only a variable's key", "codex", user{
			env:   "OPENAI_API_KEY=secret1 OPENAI_BASE_URL=http://shell",
			files: files{".codex/auth.json": `{"OPENAI_API_KEY": "secret2"}`},
		}, "http://shell =secret1", ""},
		{"Azure", "codex", user{env: "OPENAI_API_KEY=secret1 TEAM=secret3", files: files{
			".codex/.env": "export AZURE_KEY='secret2' # a comment\r\n",
			codexFile: `model_provider = "a"
				[model_providers.a]
				name = "mine"
				base_url = "https://r.openai.azure.com/openai"
				env_key = "AZURE_KEY"
				query_params.api-version = "1"
				http_headers.X-Fixed = "secret4"
				env_http_headers = {X-Team = "TEAM", X-None = "UNSET"}
				stream_max_retries = 7`,
		}}, "https://r.openai.azure.com/openai?api-version=1 =secret2 X-Fixed=secret4 X-Team=secret3", "'Azure' stream_max_retries"},
		{"a profile in the user's command", "codex", user{
			env:        "OPENAI_API_KEY=secret",
			files:      files{".codex/work.config.toml": `openai_base_url = "http://gw"`},
			definition: settings.Agent{Run: settings.Command{Args: []string{"sh", "-c", "codex exec --profile work -"}}},
		}, "http://gw =secret", ""},
		{"the machine's settings", "codex", user{env: "OPENAI_API_KEY=secret", files: files{"etc/codex/config.toml": `openai_base_url = "http://gw"`}}, "http://gw =secret", ""},
		{"a local server", "codex", user{env: "OPENAI_API_KEY=secret", files: files{codexFile: `model_provider = "ollama"`}}, "http://localhost:11434/v1 =", ""},
		{"Bedrock", "codex", user{env: "OPENAI_API_KEY=secret", files: files{codexFile: `model_provider = "amazon-bedrock"`}, definition: cloudGrants}, "", "amazon-bedrock"},

		{"variables outrank .env", "gemini", user{env: "GEMINI_API_KEY=secret1", files: files{
			".gemini/.env": "GEMINI_API_KEY=secret2\nGOOGLE_GEMINI_BASE_URL=http://gw\nGEMINI_MODEL=big\n" + `GEMINI_CLI_CUSTOM_HEADERS="A:secret3,4, B: 5"`,
		}}, "http://gw =secret1 A=secret3,4 B=5", "GEMINI_MODEL=big gemini-api-key"},
		{"Vertex", "gemini", user{
			env:        "GEMINI_API_KEY=secret GOOGLE_CLOUD_PROJECT=p",
			files:      files{geminiFile: `{"security": {"auth": {"selectedType": "vertex-ai"}}} // a comment`},
			definition: cloudGrants,
		}, "", "vertex-ai GOOGLE_CLOUD_PROJECT=p"},
		{"a chosen login outranks a key", "gemini", user{env: "GEMINI_API_KEY=secret GOOGLE_GENAI_USE_GCA=true", files: files{"keys/gemini.login": "{}"}}, "", "oauth-personal"},

		{"the first key", "opencode", user{env: "ANTHROPIC_API_KEY=secret1 OPENAI_API_KEY=secret2"}, "https://api.anthropic.com/v1 X-Api-Key=secret1", ""},
		{"the model's provider", "opencode", user{env: "ANTHROPIC_API_KEY=secret1 OPENROUTER_API_KEY=secret2", model: "openrouter/a/b"}, "https://openrouter.ai/api/v1 =secret2", ""},
		{"the last model, with its own sign-in", "opencode", user{env: "ANTHROPIC_API_KEY=secret1 OPENAI_API_KEY=secret2", files: files{
			".local/state/opencode/model.json": `{"recent": [{"providerID": "openai", "modelID": "big"}]}`,
			".local/share/opencode/auth.json":  `{"openai": {"type": "api", "key": "secret3"}}`,
		}}, "https://api.openai.com/v1 =secret3", "openai/big"},
		{"a gateway, and another provider for titles", "opencode", user{env: "TEAM=secret2 DEEP_KEY=secret3 ANTHROPIC_API_KEY=secret4", files: files{
			"gateway-key":                 "secret1\n",
			".cache/opencode/models.json": `{"deep": {"env": ["DEEP_KEY"], "api": "https://deep"}}`,
			opencodeFile + "c": `{"model": "gw/big", "small_model": "deep/small", "provider": {"gw": {"npm": "sdk", "options": {
				"baseURL": "http://gw/v2", "apiKey": "{file:~/gateway-key}", "headers": {"X-Team": "{env:TEAM}"},}}}}`,
		}}, "http://gw/v2 =secret1 X-Team=secret2 https://deep =secret3", `"npm":"sdk"`},
		{"Azure", "opencode", user{env: "AZURE_RESOURCE_NAME=r AZURE_API_KEY=secret"}, "https://r.openai.azure.com/openai/v1?api-version=v1 =secret", ""},
		{"a bearer token", "opencode", user{files: files{opencodeFile: `{"provider": {"anthropic": {"options": {"baseURL": "http://gw", "authToken": "secret"}}}}`}},
			"http://gw Authorization=Bearer secret", ""},
		{"a stored key", "opencode", user{files: files{"keys/opencode.key": "sk-secret"}}, "https://api.openai.com/v1 =sk-secret", ""},
	} {
		t.Run(c.agent+"/"+c.name, func(t *testing.T) {
			j := c.user.join(t, c.agent, c.user.host(t))
			if got := j.outside(); got != c.outside {
				t.Errorf("got  %s\nwant %s", got, c.outside)
			}
			inside := j.inside(t)
			if strings.Contains(inside, "secret") {
				t.Errorf("a secret is inside: %s", inside)
			}
			for _, word := range strings.Fields(c.inside) {
				if !strings.Contains(inside, word) {
					t.Errorf("the agent lacks %s: %s", word, inside)
				}
			}
		})
	}
}

// Each of these users has a key that the vendor would take.
func TestNoFallbackToTheVendor(t *testing.T) {
	for _, c := range []struct {
		agent string
		user  user
		want  string
	}{
		{"claude", user{env: "CLAUDE_CODE_USE_BEDROCK=1"}, "set up for Amazon Bedrock"},
		{"claude", user{env: "CLAUDE_CODE_USE_VERTEX=true"}, "set up for Vertex AI"},
		{"claude", user{files: files{claudeFile: `{"env": {`}}, "settings.json is malformed"},
		{"claude", user{files: files{claudeFile: `{"env": {,}}`}}, "settings.json is malformed"},
		{"claude", user{files: files{claudeFile: `{"env": ["x"]}`}}, "env is not an object"},
		{"claude", user{files: files{claudeFile: `{"env": {"ANTHROPIC_BASE_URL": ["http://gw"]}}`}}, "ANTHROPIC_BASE_URL in env is not"},
		{"claude", user{files: files{"etc/claude-code/managed-settings.json": `{"env": {"ANTHROPIC_BASE_URL": "http://gw"}}`}}, "managed settings"},
		{"claude", user{files: files{"project/.claude/settings.local.json": `{"env": {"ANTHROPIC_BASE_URL": "http://gw"}}`}}, "settings.local.json sets ANTHROPIC_BASE_URL"},
		{"claude", user{files: files{"project/" + claudeFile: `{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}`}}, "sets CLAUDE_CODE_USE_BEDROCK"},
		{"claude", user{env: "CLAUDE_CONFIG_DIR=~/granted", files: files{"granted/settings.json": "{}"}}, "confined code may write it"},
		{"claude", user{env: "NODE_EXTRA_CA_CERTS=~/granted/ca.pem", files: files{"granted/ca.pem": "pem"}}, "confined code may write it"},
		{"claude", user{env: "CLAUDE_CODE_CLIENT_CERT=~/none"}, "client certificate"},
		{"claude", user{env: "ANTHROPIC_API_KEY= CLAUDE_CODE_OAUTH_TOKEN=t", files: files{claudeFile: `{"apiKeyHelper": "print-key"}`}}, "apiKeyHelper"},
		{"claude", user{env: "ANTHROPIC_BASE_URL=gw"}, "ANTHROPIC_BASE_URL is not an http"},
		{"claude", user{definition: settings.Agent{MCP: []string{"docs"}}}, `MCP server "docs"`},
		{"codex", user{files: files{codexFile: "model_provider = 'a'\nmodel_providers.a = {base_url = 'http://gw', env_key = 'GW_KEY'}", "keys/codex.key": "k"}}, "has no key"},
		{"codex", user{files: files{codexFile: "model_provider = 'a'\nmodel_providers.a = {base_url = 'http://gw', auth.command = 'print-key'}"}}, "no grant"},
		{"gemini", user{env: "GOOGLE_GENAI_USE_VERTEXAI=true"}, "set up for Vertex AI"},
		{"gemini", user{files: files{"project/.env": "GOOGLE_GEMINI_BASE_URL=http://gw"}}, ".env sets GOOGLE_GEMINI_BASE_URL"},
		{"opencode", user{model: "amazon-bedrock/big"}, "no grant"},
		{"opencode", user{files: files{"project/opencode.json": `{"provider": {"gw": {"options": {"baseURL": "http://gw"}}}}`}}, "sets the baseURL of gw"},
		{"opencode", user{files: files{opencodeFile: `{"provider": {"anthropic": {"options": {"baseURL": "{env:GW}"}}}}`}}, "baseURL of anthropic in"},
		{"opencode", user{files: files{opencodeFile: `{"provider": {"anthropic": {"options": {"baseURL": "{file:gw}"}}}}`}}, "baseURL of anthropic in"},
		{"opencode", user{model: "big"}, "with its provider"},
		{"opencode", user{files: files{"project/opencode.json": `{"provider": {"anthropic": {"options": {"baseURL": "http://gw"}}}}`}}, "sets the baseURL of anthropic"},
	} {
		c.user.env = "ANTHROPIC_API_KEY=k OPENAI_API_KEY=k GEMINI_API_KEY=k " + c.user.env
		if _, err := c.user.open(t, c.agent, c.user.host(t)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", c.agent, err, c.want)
		}
	}
}

func TestRouteTakesTheAgentsCertificatesAndProxy(t *testing.T) {
	u := user{
		env:   "ANTHROPIC_API_KEY=k OPENAI_API_KEY=k NODE_EXTRA_CA_CERTS=~/node.pem CODEX_CA_CERTIFICATE=~/codex.pem",
		files: files{"node.pem": "of Node", "codex.pem": "of Codex", claudeFile: `{"env": {"HTTPS_PROXY": "http://proxy.test"}}`},
	}
	host := u.host(t)
	if got := u.join(t, "codex", host).layout.Endpoints[0].Certificates; got != "of Codex" {
		t.Errorf("Codex trusts %q", got)
	}
	endpoint := u.join(t, "claude", host).layout.Endpoints[0]
	proxy, err := endpoint.Transport.Proxy(&url.URL{Scheme: "https", Host: "model.test"})
	check(t, err)
	if endpoint.Certificates != "of Node" || proxy == nil || proxy.Host != "proxy.test" {
		t.Errorf("Claude Code trusts %q, and has the proxy %v", endpoint.Certificates, proxy)
	}
}

func TestGrantsNameTheSourceOfTheKey(t *testing.T) {
	for env, want := range map[string]string{"": "`taskr login`", "ANTHROPIC_AUTH_TOKEN=token": "$ANTHROPIC_AUTH_TOKEN"} {
		u := user{env: env, files: files{"keys/claude.key": "stored"}}
		session, err := u.open(t, "claude", u.host(t))
		check(t, err)
		if got := session.Grants(); !slices.Contains(got, confine.Grant{Kind: "credential", Value: anthropic.defaultURL, Origin: want}) {
			t.Errorf("got %q, want a credential from %s", got, want)
		}
	}
}

func TestRemedyNamesTheSourceOfTheKey(t *testing.T) {
	for env, want := range map[string]string{
		"":                    "store a new one with `taskr login claude`",
		"ANTHROPIC_API_KEY=k": "it comes from $ANTHROPIC_API_KEY, so set a new one there",
	} {
		u := user{env: env, files: files{"keys/claude.key": "stored"}}
		session, err := u.open(t, "claude", u.host(t))
		check(t, err)
		if got := session.KeyRemedy(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAgentWithoutKeyHasAReport(t *testing.T) {
	for _, name := range Presets() {
		u := user{model: "anthropic/big"}
		_, err := u.open(t, name, u.host(t))
		refusal, found := errors.AsType[*Error](err)
		if !found || refusal.Unconnected == nil {
			t.Fatalf("%s: got %v", name, err)
		}
		report, err := refusal.Unconnected.Report()
		if err != nil || report.Model != u.model || len(report.Endpoints) > 0 {
			t.Errorf("%s: got %+v, %v", name, report, err)
		}
	}
}
