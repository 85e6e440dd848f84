package gitsafe

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe/internal/config"
)

// Settings are the values of git's configuration that decide what a file on
// disk means. None of them names a program that is then run.
type Settings struct {
	// AutoCRLF is "true", "input" or "false"; EOL is core.eol.
	AutoCRLF, EOL string
	// FileMode is core.fileMode: whether the executable bit on disk counts.
	FileMode bool
	// Filters holds the names of the filter drivers that have a command.
	Filters map[string]bool
	// Excludes is the text of the excludes file and then info/exclude.
	Excludes string
	// GlobalAttributes ranks below every .gitattributes, and InfoAttributes above.
	GlobalAttributes, InfoAttributes string
	// Sparse is the text of the sparse-checkout patterns, if they are in force.
	Sparse string
}

// userConfigPath returns the path of a file in git's directory under XDG_CONFIG_HOME.
func (r *Repo) userConfigPath(name string) string {
	home := cmp.Or(r.env["HOME"], "/")
	configHome := cmp.Or(r.env["XDG_CONFIG_HOME"], filepath.Join(home, ".config"))
	return filepath.Join(configHome, "git", name)
}

// loadConfig reads git's configuration files, from the weakest to the strongest.
func (r *Repo) loadConfig() {
	r.config = config.Config{
		Values: map[string]string{},
		Home:   r.env["HOME"],
		GitDir: r.GitDir,
		Branch: shortBranchName(r.Branch()),
	}
	if entered := r.EnteredAs(); entered != "" && r.GitDir == filepath.Join(r.Root, ".git") {
		r.config.GitDirAsEntered = filepath.Join(entered, ".git")
	}
	// The repository's file is also read first, because an includeIf in the
	// user's file may depend on the remotes.
	r.config.Load(r.commonPath("config"))
	if r.env["GIT_CONFIG_NOSYSTEM"] == "" {
		r.loadUsersConfig(cmp.Or(r.env["GIT_CONFIG_SYSTEM"], "/etc/gitconfig"))
	}
	if global, ok := r.env["GIT_CONFIG_GLOBAL"]; ok {
		r.loadUsersConfig(global)
	} else if home := r.env["HOME"]; home != "" {
		r.loadUsersConfig(r.userConfigPath("config"))
		r.loadUsersConfig(filepath.Join(home, ".gitconfig"))
	}
	r.config.Load(r.commonPath("config"))
	if r.config.IsTrue("extensions.worktreeconfig") {
		r.config.Load(r.gitPath("config.worktree"))
	}
	r.loadIdentityFromEnvironment()
}

// loadUsersConfig reads a file that a variable names. A relative path starts in
// the user's checkout, and never in the working directory, which may be a task's.
func (r *Repo) loadUsersConfig(path string) {
	if path != "" && !r.isTasksFile(path) {
		r.config.Load(r.config.Path(path, cmp.Or(r.Root, r.GitDir)))
	}
}

// ConfigValue returns the last value of a key in git's configuration, or "". The
// key's section and variable must be in lower case, as in "branch.Topic.pushremote".
func (r *Repo) ConfigValue(key string) string { return r.config.Values[key] }

// Settings reads the checkout's settings and the files that they name.
func (r *Repo) Settings() Settings {
	globalExcludes := r.readGlobalPatterns("core.excludesfile", "ignore")
	settings := Settings{
		AutoCRLF:         r.autoCRLF(),
		EOL:              strings.ToLower(r.config.Values["core.eol"]),
		FileMode:         !r.config.IsFalse("core.filemode"),
		Filters:          r.filterDrivers(),
		Excludes:         globalExcludes + readPatterns(r.commonPath("info/exclude")),
		GlobalAttributes: r.readGlobalPatterns("core.attributesfile", "attributes"),
		InfoAttributes:   readPatterns(r.commonPath("info/attributes")),
	}
	if r.config.IsTrue("core.sparsecheckout") {
		settings.Sparse = readPatterns(r.gitPath("info/sparse-checkout"))
	}
	return settings
}

// readPatterns returns the text of an optional pattern file.
func readPatterns(path string) string { return joinable(readOptional(path)) }

// joinable returns a text without a byte order mark and with a final newline.
func joinable(text string) string { return strings.TrimPrefix(text, "\ufeff") + "\n" }

// readGlobalPatterns reads the file that a key names or, if it is not set, the
// user's file of the default name.
func (r *Repo) readGlobalPatterns(key, defaultName string) string {
	path := cmp.Or(r.config.Values[key], r.userConfigPath(defaultName))
	if r.isTasksFile(path) {
		return joinable(r.readTasksFile(path))
	}
	return readPatterns(r.config.Path(path, r.Root))
}

func (r *Repo) autoCRLF() string {
	switch {
	case strings.EqualFold(r.config.Values["core.autocrlf"], "input"):
		return "input"
	case r.config.IsTrue("core.autocrlf"):
		return "true"
	}
	return "false"
}

// filterDrivers returns each NAME for which a key such as filter.NAME.clean has a command.
func (r *Repo) filterDrivers() map[string]bool {
	drivers := map[string]bool{}
	for key, value := range r.config.Values {
		rest, isFilter := strings.CutPrefix(key, "filter.")
		if !isFilter || value == "" || strings.HasSuffix(rest, ".required") {
			continue
		}
		if dot := strings.LastIndexByte(rest, '.'); dot > 0 {
			drivers[rest[:dot]] = true
		}
	}
	return drivers
}

// HooksDir returns where git looks for hooks, and whether core.hooksPath chose it.
func (r *Repo) HooksDir() (dir string, configured bool) {
	path := r.config.Values["core.hookspath"]
	if path == "" {
		return r.commonPath("hooks"), false
	}
	hooksRunIn := cmp.Or(r.Root, r.GitDir)
	return realPath("", r.config.Path(path, hooksRunIn)), true
}

// noBackgroundWork is configuration that ends in a [core] section.
const noBackgroundWork = "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n[core]\n\tbare = false\n\tfsmonitor = false\n"

// inertConfig returns a configuration under which files mean what they mean in
// the repository, and git starts nothing in the background.
func (r *Repo) inertConfig() string {
	var text strings.Builder
	text.WriteString(noBackgroundWork)
	for _, variable := range []string{"autocrlf", "eol"} {
		if value, ok := r.config.Values["core."+variable]; ok {
			fmt.Fprintf(&text, "\t%s = %s\n", variable, config.Quote(value))
		}
	}
	text.WriteString(r.IdentityConfig())
	return text.String()
}
