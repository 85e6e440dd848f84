package gitsafe

import (
	"cmp"
	"os"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe/internal/config"
)

// Settings are the values of git's configuration that decide what a file on
// disk means. None of them names a program that is then run.
type Settings struct {
	// AutoCRLF is "true", "input" or "false"; EOL is core.eol.
	AutoCRLF, EOL string
	FileMode      bool
	// Filters holds the names of the filter drivers that have a command.
	Filters map[string]bool
	// Excludes is the text of the excludes file and then info/exclude.
	Excludes string
	// GlobalAttributes ranks below every .gitattributes, and InfoAttributes above.
	GlobalAttributes, InfoAttributes string
	// Sparse is the text of the sparse-checkout patterns, if they are in force.
	Sparse string
}

func (r *Repo) configHome() string {
	return cmp.Or(r.env["XDG_CONFIG_HOME"], r.env["HOME"]+"/.config") + "/git/"
}

func (r *Repo) loadConfig() {
	r.config = config.Config{
		Values: map[string]string{}, Home: r.env["HOME"], GitDir: r.GitDir,
		Branch: strings.TrimPrefix(readLine(r.GitDir+"/HEAD"), "ref: refs/heads/"),
	}
	// Read first as well, since a condition in the user's file may ask for the remotes.
	r.config.Load(r.CommonDir + "/config")
	if r.env["GIT_CONFIG_NOSYSTEM"] == "" {
		r.config.Load(cmp.Or(r.env["GIT_CONFIG_SYSTEM"], "/etc/gitconfig"))
	}
	if global, ok := r.env["GIT_CONFIG_GLOBAL"]; ok {
		r.config.Load(global)
	} else if r.env["HOME"] != "" {
		r.config.Load(r.configHome() + "config")
		r.config.Load(r.env["HOME"] + "/.gitconfig")
	}
	r.config.Load(r.CommonDir + "/config")
	if r.config.Bool("extensions.worktreeconfig", false) {
		r.config.Load(r.GitDir + "/config.worktree")
	}
}

// Settings reads the checkout's settings and the files that they name.
func (r *Repo) Settings() Settings {
	text := func(path string) string {
		data, _ := os.ReadFile(path)
		return strings.TrimPrefix(string(data), "\ufeff") + "\n"
	}
	named := func(key, otherwise string) string {
		return text(r.config.Path(cmp.Or(r.config.Values[key], r.configHome()+otherwise), r.Root))
	}
	s := Settings{
		AutoCRLF: "false", EOL: strings.ToLower(r.config.Values["core.eol"]), FileMode: r.config.Bool("core.filemode", true),
		Filters:          map[string]bool{},
		Excludes:         named("core.excludesfile", "ignore") + text(r.CommonDir+"/info/exclude"),
		GlobalAttributes: named("core.attributesfile", "attributes"), InfoAttributes: text(r.CommonDir + "/info/attributes"),
	}
	if strings.EqualFold(r.config.Values["core.autocrlf"], "input") {
		s.AutoCRLF = "input"
	} else if r.config.Bool("core.autocrlf", false) {
		s.AutoCRLF = "true"
	}
	if r.config.Bool("core.sparsecheckout", false) {
		s.Sparse = text(r.GitDir + "/info/sparse-checkout")
	}
	for key, value := range r.config.Values {
		if rest, ok := strings.CutPrefix(key, "filter."); ok && value != "" {
			if i := strings.LastIndexByte(rest, '.'); i > 0 && rest[i:] != ".required" {
				s.Filters[rest[:i]] = true
			}
		}
	}
	return s
}

// HooksDir returns where git looks for hooks, and whether core.hooksPath chose it.
func (r *Repo) HooksDir() (dir string, configured bool) {
	if path := r.config.Values["core.hookspath"]; path != "" {
		return resolved("", r.config.Path(path, cmp.Or(r.Root, r.GitDir))), true
	}
	return r.CommonDir + "/hooks", false
}

func (r *Repo) identity(role string) (name, email string) {
	value := func(field, otherwise string) string {
		text := cmp.Or(r.env["GIT_"+strings.ToUpper(role+"_"+field)], r.config.Values[role+"."+field], r.config.Values["user."+field])
		return cmp.Or(strings.TrimSpace(strings.NewReplacer("<", "", ">", "", "\n", "", "\x00", "").Replace(text)), otherwise)
	}
	return value("name", "taskr"), value("email", "taskr@localhost")
}

// IdentityConfig returns a git configuration that holds only the user's name and address.
func (r *Repo) IdentityConfig() string {
	name, email := r.identity("author")
	return "[user]\n\tname = " + config.Quote(name) + "\n\temail = " + config.Quote(email) + "\n"
}

// inertConfig keeps the meaning of files, and starts nothing in the background.
func (r *Repo) inertConfig() string {
	text := "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n[core]\n\tbare = false\n\tfsmonitor = false\n"
	for _, key := range []string{"autocrlf", "eol"} {
		if value, ok := r.config.Values["core."+key]; ok {
			text += "\t" + key + " = " + config.Quote(value) + "\n"
		}
	}
	return text + r.IdentityConfig()
}
