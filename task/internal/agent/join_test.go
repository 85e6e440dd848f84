package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/taskr-dev/taskr/task/internal/settings"
)

const everyKey = "ANTHROPIC_API_KEY=k OPENAI_API_KEY=k GEMINI_API_KEY=k"

func TestTaskGetsTheModelAndNamedServersButNoCommands(t *testing.T) {
	for agent, own := range map[string]files{
		"claude": {
			claudeFile:     `{"model": "chosen", "hooks": {"Stop": "unwanted"}}`,
			".claude.json": `{"mcpServers": {"docs": {"command": "wanted-server"}, "other": {"command": "unwanted"}}}`,
		},
		"codex":    {codexFile: "model = 'chosen'\nnotify = ['unwanted']\nmcp_servers = {docs.command = 'wanted-server', other.command = 'unwanted'}"},
		"gemini":   {geminiFile: `{"model": {"name": "chosen"}, "hooks": "unwanted", "mcpServers": {"docs": {"command": "wanted-server"}, "other": {"command": "unwanted"}}}`},
		"opencode": {opencodeFile: `{"model": "anthropic/chosen", "plugin": ["unwanted"], "mcp": {"docs": {"command": ["wanted-server"]}, "other": {"command": ["unwanted"]}}}`},
	} {
		u := user{env: everyKey, files: own, definition: settings.Agent{MCP: []string{"docs"}}}
		inside := u.join(t, agent, u.host(t)).inside(t)
		if !strings.Contains(inside, "chosen") || !strings.Contains(inside, "wanted-server") || strings.Contains(inside, "unwanted") {
			t.Errorf("%s gets %s", agent, inside)
		}
	}
}

func TestWorktreeIsTrustedWhateverItsName(t *testing.T) {
	u := user{env: everyKey}
	claude, err := jsonFormat([]byte(read(t, u.join(t, "claude", u.host(t)).state, ".claude.json")))
	check(t, err)
	codex, err := tomlFormat([]byte(u.join(t, "codex", u.host(t)).layout.Files[".config/taskr-codex.toml"]))
	check(t, err)
	if claude.table("projects", awkwardDir) == nil || codex.table("projects", awkwardDir) == nil {
		t.Errorf("got %v and %v", claude, codex)
	}
}

func TestImportsArriveAndAreProtected(t *testing.T) {
	u := user{env: everyKey, files: files{
		".claude/CLAUDE.md":    "@STYLE.md\r\nSee @~/my\\ notes.md#top, not `@code.md` or me@code.md or @absent\n```\n@code.md\n```",
		".claude/rules/a/r.md": "@../../STYLE.md",
		".claude/STYLE.md":     "style @CLAUDE.md",
		".claude/code.md":      "unwanted",
		"my notes.md":          "notes @project/more.md",
		"project/more.md":      "more",
	}}
	host := u.host(t)
	j := u.join(t, "claude", host)
	for name, want := range (files{
		"CLAUDE.md":             "@./imports/1-STYLE.md\r\nSee @./imports/2-my_notes.md#top, not `@code.md` or me@code.md or @absent\n```\n@code.md\n```",
		"imports/1-STYLE.md":    "style @CLAUDE.md",
		"imports/2-my_notes.md": "notes @./../imports/3-more.md",
		"imports/3-more.md":     "more",
		"rules/a/r.md":          "@./../../imports-of-rules/1-STYLE.md",
	}) {
		if got := read(t, j.state, name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	if strings.Contains(j.inside(t), "unwanted") {
		t.Error("a mention in code was imported")
	}
	for _, name := range []string{"project/more.md", ".claude/absent"} {
		if !slices.Contains(host.Files(), host.home(name)) {
			t.Errorf("%s is not protected", name)
		}
	}
}

func TestOpencodesInstructionsArriveAndAreProtected(t *testing.T) {
	u := user{env: everyKey, files: files{
		opencodeFile:           `{"instructions": ["~/project/rules/*.md", "~/project/absent.md", "docs/own.md"]}`,
		"project/rules/one.md": "the rule",
	}}
	host := u.host(t)
	if inside := u.join(t, "opencode", host).inside(t); !strings.Contains(inside, "the rule") || !strings.Contains(inside, "docs/own.md") {
		t.Errorf("the agent gets %s", inside)
	}
	for name, want := range map[string]bool{"project/rules": true, "project/absent.md": true, "project": false} {
		if slices.Contains(host.Files(), host.home(name)) != want {
			t.Errorf("%s: protected should be %t", name, want)
		}
	}
}

func TestSkillsKeepTheirModesAndTheirPlaceInTheHome(t *testing.T) {
	u := user{env: everyKey, files: files{".claude/skills/s/run": "script", ".claude/skills/s/.env": "unwanted"}}
	host := u.host(t)
	check(t, os.Chmod(host.home(".claude/skills/s/run"), 0o755))
	check(t, os.Symlink("..", host.home(".claude/skills/s/cycle")))
	check(t, syscall.Mkfifo(host.home(".claude/skills/s/pipe"), 0o600))
	for _, agent := range []string{"claude", "opencode"} {
		dir := filepath.Join(u.join(t, agent, host).layout.Home, ".claude/skills/s")
		entries, err := os.ReadDir(dir)
		check(t, err)
		info, err := os.Stat(filepath.Join(dir, "run"))
		check(t, err)
		if len(entries) != 1 || info.Mode() != 0o755 {
			t.Errorf("%s gets %v, with mode %v", agent, entries, info.Mode())
		}
	}
}

// A user may link a skill of theirs to a project, where a task can land further links.
func TestInstructionsComeThroughNoLinkOfATask(t *testing.T) {
	u := user{env: everyKey, files: files{
		"project/skill/SKILL.md": "the skill",
		"project/.env":           "decoy",
		".claude/CLAUDE.md":      "@~/project/skill/planted",
	}}
	host := u.host(t)
	check(t, os.Symlink("../project/skill", host.home(".claude/skills")))
	check(t, os.Symlink("../.env", host.home("project/skill/planted")))
	if inside := u.join(t, "claude", host).inside(t); !strings.Contains(inside, "the skill") || strings.Contains(inside, "decoy") {
		t.Errorf("the agent gets %s", inside)
	}
	host.Checkouts = nil
	if inside := u.join(t, "claude", host).inside(t); strings.Count(inside, "decoy") != 2 {
		t.Errorf("the link is not followed even where it is the user's own: %s", inside)
	}
}

func TestSettingsAreRenewedThroughNoLinkOfTheAgent(t *testing.T) {
	u := user{env: everyKey, files: files{"decoy/settings.json": "decoy", geminiFile: `{"model": {"name": "first"}}`}}
	host := u.host(t)
	j := u.join(t, "gemini", host)
	check(t, os.RemoveAll(filepath.Join(j.state, ".gemini")))
	check(t, os.Symlink(host.home("decoy"), filepath.Join(j.state, ".gemini")))
	if got := read(t, j.state, geminiFile); got != "decoy" {
		t.Fatalf("the link leads to %q", got)
	}

	write(t, host.home("."), files{geminiFile: `{"model": {"name": "second"}}`})
	session, err := u.open(t, "gemini", host)
	check(t, err)
	check(t, session.Join(&j.layout, j.state))
	if got := read(t, j.state, geminiFile); !strings.Contains(got, "second") || read(t, host.home("decoy/settings.json")) != "decoy" {
		t.Errorf("the settings are %s, or went through the link", got)
	}
}

func TestLoginOfTheFirstReleaseMovesToItsDirectory(t *testing.T) {
	u := user{files: files{"keys/codex.login": "the login"}}
	host := u.host(t)
	for range 2 {
		j := u.join(t, "codex", host)
		if read(t, j.state, "auth.json") != "the login" || !slices.Contains(j.layout.Write, host.home("keys/codex.shared")) {
			t.Errorf("the agent lacks the login, or may write only %q", j.layout.Write)
		}
	}
}

func TestNewLoginGoesThroughNoLinkOfATask(t *testing.T) {
	u := user{env: "CODEX_HOME=~/elsewhere", files: files{"elsewhere/auth.json": "new", "decoy": "decoy", "keys/codex.shared/lock": ""}}
	host := u.host(t)
	shared := host.home("keys/codex.shared/auth.json")
	check(t, os.Symlink(host.home("decoy"), shared))
	a, err := Find("codex", nil)
	check(t, err)
	_, err = a.StoreLogin(host)
	check(t, err)
	if read(t, shared) != "new" || read(t, host.home("decoy")) != "decoy" {
		t.Error("the login went through the link")
	}
}
