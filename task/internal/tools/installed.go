package tools

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/symlink"
)

// AddInstalled shows a sandbox the gems and Python packages that are installed in the user's home.
func (u User) AddInstalled(l *confine.Layout) {
	u.addGems(l)
	for _, site := range u.usersPythonSites() {
		// Python reads this file in the sandbox's own user site, which stays writable and comes first.
		version := filepath.Base(filepath.Dir(site))
		name := filepath.Join(".local/lib", version, "site-packages/taskr-user.pth")
		l.Files[name] = confine.Verbatim(fmt.Sprintf("import site; site.addsitedir(%s)\n", pythonLiteral(site)))
	}
}

func (u User) usersPythonSites() []string {
	return pythonSitesIn(below(cmp.Or(u.Env["PYTHONUSERBASE"], u.inHome(".local")), "lib"))
}

// pythonSitesIn returns the directories of installed packages below a lib directory.
func pythonSitesIn(lib string) []string {
	var sites []string
	for _, dir := range entriesOf(lib) {
		if !strings.HasPrefix(filepath.Base(dir), "python") {
			continue
		}
		for _, name := range []string{"site-packages", "dist-packages"} {
			if site := filepath.Join(dir, name); exists(site) {
				sites = append(sites, site)
			}
		}
	}
	return sites
}

// pythonLiteral relies on JSON's forms of these types being Python's too.
func pythonLiteral[T string | map[string][]string](value T) string {
	text, _ := json.Marshal(value) // these types hold nothing that JSON cannot express
	return string(text)
}

// gemHome is where a GEM_HOME of the user's own choice appears in the private home.
const gemHome = ".gems"

// addGems treats the user's gems as caches, so that a run can install further ones beside them.
func (u User) addGems(l *confine.Layout) {
	inUserDir := []string{"*/{gems,extensions}/*", "*/cache/*.gem"}
	// The directories above these hold the user's key for rubygems.org.
	u.addGemDir(l, confine.Cache{Name: "gem-user", Source: u.inDataHome("gem/ruby"), Link: ".local/share/gem/ruby", Immutable: inUserDir})
	u.addGemDir(l, confine.Cache{Name: "gem-user-old", Source: u.inHome(".gem/ruby"), Link: ".gem/ruby", Immutable: inUserDir})
	name := u.gemHomeName()
	if name == "" {
		return
	}
	home := confine.Cache{Name: "gem-home", Source: u.Env["GEM_HOME"], Link: gemHome, Immutable: []string{"{gems,extensions}/*", "cache/*.gem"}}
	holdsKey := exists(below(home.Source, "credentials"))
	if isUserGemDir(name) || (!holdsKey && u.addGemDir(l, home)) {
		setenv(l, "GEM_HOME", below(l.Home, name))
	}
}

// gemHomeName returns the place of GEM_HOME below the private home, or "" if it is not set.
func (u User) gemHomeName() string {
	name := u.nameInPrivateHome(u.Env["GEM_HOME"])
	if name == "" || isUserGemDir(name) {
		return name
	}
	return gemHome
}

func isUserGemDir(name string) bool {
	return strings.HasPrefix(name, ".gem/ruby/") || strings.HasPrefix(name, ".local/share/gem/ruby/")
}

// addGemDir reports whether it has added the directory. No setting asks for it, so it
// is not looked for behind a link, which a task may have made. The home itself may be one.
func (u User) addGemDir(l *confine.Layout, gems confine.Cache) bool {
	if rest, inHome := strings.CutPrefix(gems.Source, u.inHome("")); inHome && exists(gems.Source) {
		gems.Source = filepath.Join(resolved(u.Env["HOME"]), rest)
	}
	if !exists(gems.Source) || len(symlink.Follow("/", gems.Source).Links) > 0 {
		return false
	}
	return addCache(l, gems)
}

// nameInPrivateHome returns where a directory of the user's lies below the private home.
func (u User) nameInPrivateHome(dir string) string {
	if rest, isData := strings.CutPrefix(dir, u.inDataHome("")); isData {
		return ".local/share/" + rest
	}
	return strings.TrimPrefix(dir, u.inHome(""))
}

// PreferOwnPrograms puts the directories that installers write to in the private home at the
// start of PATH. What a run installs then comes before an older copy of the user's.
func (u User) PreferOwnPrograms(l *confine.Layout) {
	dirs := []string{".local/bin", "go/bin", ".cargo/bin"}
	if name := u.gemHomeName(); name != "" {
		dirs = append(dirs, below(name, "bin"))
	}
	for _, dir := range filepath.SplitList(u.Env["PATH"]) {
		if name := u.nameInPrivateHome(dir); isUserGemDir(name) || slices.Contains(rarerBinDirs, name) {
			dirs = append(dirs, name)
		}
	}
	for _, dir := range dirs {
		searchFirst(l, "PATH", confine.Verbatim(below(l.Home, dir)))
	}
}

// rarerBinDirs come first only for a user who has them on PATH.
var rarerBinDirs = []string{"bin", ".bun/bin", ".deno/bin", ".dotnet/tools", ".yarn/bin", ".mix/escripts", ".config/composer/vendor/bin"}
