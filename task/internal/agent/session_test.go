package agent

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/symlink"
)

// awkwardDir has characters that JSON or TOML must escape. escapedDir is how both can write it.
const (
	awkwardDir = "/a 'b' \"c\" \\d\n<é>"
	escapedDir = `"/a 'b' \"c\" \\d\n<é>"`
)

// joined is an agent's part of a sandbox.
type joined struct {
	state   string
	env     []string
	options []string
}

// join starts a preset for a user who has a key for every provider, and one file of settings.
func join(t *testing.T, name, usersFile, content string) joined {
	t.Helper()
	home := t.TempDir()
	if err := writePrivate(filepath.Join(home, usersFile), []byte(content)); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"HOME": home, "ANTHROPIC_API_KEY": "key", "OPENAI_API_KEY": "key", "GEMINI_API_KEY": "key"}
	a, err := Find(name, nil)
	if err != nil {
		t.Fatal(err)
	}
	session, err := a.Open(Host{Env: env, Keys: t.TempDir()}, "")
	if err != nil {
		t.Fatal(err)
	}
	layout := confine.Layout{Dir: awkwardDir, Files: map[string]string{}}
	state := filepath.Join(t.TempDir(), "state")
	if err := session.Join(&layout, state); err != nil {
		t.Fatal(err)
	}
	return joined{state: state, env: layout.Env, options: session.CommandOptions}
}

func (j joined) file(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(j.state, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func (j joined) variable(name string) string {
	for _, pair := range j.env {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

// checkSame compares what two documents mean.
func checkSame(t *testing.T, unmarshal func([]byte, any) error, got, want string) {
	t.Helper()
	var gotValue, wantValue map[string]any
	if err := unmarshal([]byte(got), &gotValue); err != nil {
		t.Fatalf("%v in\n%s", err, got)
	}
	if err := unmarshal([]byte(want), &wantValue); err != nil {
		t.Fatalf("%v in\n%s", err, want)
	}
	if !reflect.DeepEqual(gotValue, wantValue) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestClaudeTakesOnlyTheUsersModel(t *testing.T) {
	j := join(t, "claude", ".claude/settings.json", `{"model": "chosen", "hooks": {}}`)
	checkSame(t, json.Unmarshal, j.file(t, "settings.json"), `{"model": "chosen", "skipDangerousModePermissionPrompt": true}`)
	checkSame(t, json.Unmarshal, j.file(t, ".claude.json"), `{
		"hasCompletedOnboarding": true,
		"bypassPermissionsModeAccepted": true,
		"projects": {`+escapedDir+`: {"hasTrustDialogAccepted": true, "hasCompletedProjectOnboarding": true}}
	}`)
}

func TestMalformedSettingsOfTheUserChooseNoModel(t *testing.T) {
	j := join(t, "claude", ".claude/settings.json", `{"model": "chosen",`)
	checkSame(t, json.Unmarshal, j.file(t, "settings.json"), `{"skipDangerousModePermissionPrompt": true}`)
}

func TestCodexTakesOnlyTheUsersModel(t *testing.T) {
	j := join(t, "codex", ".codex/config.toml", "model = 'chosen'\nmodel_reasoning_effort = 'low'\nnotify = ['program']\n")
	checkSame(t, toml.Unmarshal, j.file(t, "config.toml"), `
		model = "chosen"
		model_reasoning_effort = "low"
		check_for_update_on_startup = false
		analytics.enabled = false
		features.plugins = false
		projects.`+escapedDir+`.trust_level = "trusted"`)

	// Each -c is followed by one line of TOML.
	overrides := strings.ReplaceAll(strings.Join(j.options, "\n"), "-c\n", "")
	checkSame(t, toml.Unmarshal, overrides, `
		model_provider = "taskr"
		[model_providers.taskr]
		name = "OpenAI through taskr"
		base_url = "http://{{model.host}}/v1"
		env_key = "CODEX_API_KEY"
		wire_api = "responses"`)
}

func TestGeminiTakesOnlyTheUsersModel(t *testing.T) {
	j := join(t, "gemini", ".gemini/settings.json", `{"model": {"name": "chosen"}, "hooks": {}}`)
	checkSame(t, json.Unmarshal, j.file(t, ".gemini/settings.json"), `{
		"model": {"name": "chosen"},
		"security": {"auth": {"selectedType": "gemini-api-key"}},
		"privacy": {"usageStatisticsEnabled": false},
		"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}
	}`)
}

func TestOpencodeTakesOnlyTheUsersModel(t *testing.T) {
	j := join(t, "opencode", ".config/opencode/opencode.json", `{"model": "anthropic/chosen", "plugin": ["p"]}`)
	checkSame(t, json.Unmarshal, j.variable("OPENCODE_CONFIG_CONTENT"), `{
		"model": "anthropic/chosen",
		"instructions": ["`+j.state+`/AGENTS.md"],
		"enabled_providers": ["anthropic"],
		"provider": {"anthropic": {"options": {"baseURL": "http://{{model.host}}/v1", "apiKey": "{{model.key}}"}}}
	}`)
}

// A user may link a skill of theirs to a project, where a task can land further links.
func TestInstructionsComeThroughNoLinkOfATask(t *testing.T) {
	home := symlink.Follow("/", t.TempDir()).End
	checkout := filepath.Join(home, "project")
	for _, name := range []string{"project/skill/SKILL.md", "project/.env", ".claude/CLAUDE.md"} {
		if err := writePrivate(filepath.Join(home, name), []byte("text")); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{".claude/skills": "../project/skill", "project/skill/planted": "../.env"} {
		if err := os.Symlink(target, filepath.Join(home, link)); err != nil {
			t.Fatal(err)
		}
	}
	inherited := func(host Host) []string {
		needs := &setup{host: host, stateFiles: map[string]string{}}
		needs.inherit(filepath.Join(home, ".claude"), "state")
		return slices.Sorted(maps.Keys(needs.stateFiles))
	}
	want := []string{"state/CLAUDE.md", "state/skills/SKILL.md"}
	if got := inherited(Host{TasksWrite: []string{checkout}}); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := inherited(Host{}); !slices.Contains(got, "state/skills/planted") {
		t.Errorf("the link is not followed even where it is the user's own: %q", got)
	}
}

func TestGrantsNameTheSourceOfTheKey(t *testing.T) {
	a, err := Find("claude", nil)
	if err != nil {
		t.Fatal(err)
	}
	host := Host{Env: map[string]string{}, Keys: t.TempDir()}
	if err := a.StoreKey(host, "stored"); err != nil {
		t.Fatal(err)
	}
	for token, want := range map[string]string{"": "`taskr login`", "token": "$ANTHROPIC_AUTH_TOKEN"} {
		host.Env["ANTHROPIC_AUTH_TOKEN"] = token
		session, err := a.Open(host, "")
		if err != nil {
			t.Fatal(err)
		}
		if got := session.Grants(); !slices.Contains(got, confine.Grant{Kind: "credential", Value: anthropic.defaultURL, Origin: want}) {
			t.Errorf("got %q, want a credential from %s", got, want)
		}
	}
}
