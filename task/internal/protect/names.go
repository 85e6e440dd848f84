package protect

// builtInNames match in any directory and in any case. One with a star
// matches only a file's own name; any other also matches all that is below it.
var builtInNames = []string{
	// taskr and git
	"taskr.toml", ".gitmodules", ".gitattributes", ".lfsconfig",
	// CI
	".github/workflows", ".github/actions", ".gitlab-ci.yml", ".gitlab/ci", ".circleci", ".buildkite",
	".travis.yml", ".drone.yml", ".woodpecker", ".woodpecker.yml", ".forgejo/workflows", ".gitea/workflows",
	"jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml", ".ci",
	// git hooks and their managers
	".husky", ".githooks", ".pre-commit-config.yaml", ".pre-commit-hooks.yaml", ".lefthook", ".lefthook-local",
	".overcommit.yml", ".simple-git-hooks.json", "lefthook.*", ".lefthook.*", "lefthook-local.*", ".lefthook-local.*",
	".lintstagedrc*", "lint-staged.config.*",
	// shells and development environments
	".envrc", ".devcontainer", ".devcontainer.json",
	"mise.toml", ".mise.toml", "mise.*.toml", ".mise.*.toml", ".mise", ".config/mise", "mise/config.toml", "mise/conf.d",
	// npm, whose settings taskr reads too
	".npmrc",
	// editors
	".vscode", ".idea", ".zed", ".run", ".exrc", ".nvim.lua", ".dir-locals.el", "*.code-workspace",
	// coding agents
	".claude", ".mcp.json", ".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc", ".cursor",
}
