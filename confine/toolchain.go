package confine

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// The order of every list in this file shapes the order of the grants, and so
// the policy's identity, which is stored in the keys of gates' passes.

// The origins of derived grants, beside the names of variables.
const (
	originSystem  = "system"
	originPATH    = "PATH"
	originBuiltIn = "built in"
)

// systemDirs are readable in every sandbox.
var systemDirs = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/nix/store", "/gnu/store",
	"/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm", "/var/cache/fontconfig",
}

func (p *Policy) deriveSystem() {
	// A project or a home may lie in a system directory, as /usr/src/app does.
	excluded := slices.Concat(p.hidden, p.checkouts, []string{p.home})
	for _, dir := range systemDirs {
		path, err := p.resolver.resolve(dir, p.links)
		if err != nil || p.mayRead(path) {
			continue
		}
		for _, part := range coverExcept(path, excluded) {
			p.grants = append(p.grants, Grant{Kind: kindRead, Value: part, Origin: originSystem})
		}
	}
}

// deriveRead grants a path for reading, unless it is missing or would expose
// more than the user can be assumed to want.
func (p *Policy) deriveRead(path, origin string) (resolved string, granted bool) {
	links := symlinks{}
	resolved, err := p.resolver.resolve(path, links)
	if err != nil {
		return "", false
	}
	if p.isSensitive(resolved) || p.whyForbidden(kindRead, resolved) != "" || overlapsAny(resolved, p.checkouts) {
		return "", false
	}
	for link := range links {
		if belowAny(link, p.hidden) { // the sandboxes' own directories lie there
			return "", false
		}
	}
	maps.Copy(p.links, links)
	if !p.mayRead(resolved) {
		p.grants = append(p.grants, Grant{Kind: kindRead, Value: resolved, Origin: origin})
	}
	return resolved, true
}

// deriveTool is deriveRead for a path whose changes alter the toolchain's identity.
func (p *Policy) deriveTool(path, origin string) (resolved string, granted bool) {
	resolved, granted = p.deriveRead(path, origin)
	if granted {
		p.toolFiles = append(p.toolFiles, resolved)
	}
	return resolved, granted
}

// A toolchainFinder adds the user's toolchains to a policy.
type toolchainFinder struct {
	policy  *Policy
	visited map[string]bool // the bin directories whose installations have been looked at
}

// deriveToolchains grants the directories of PATH, the installations around
// them, and the installations that their links lead to.
func (p *Policy) deriveToolchains() {
	f := toolchainFinder{policy: p, visited: map[string]bool{}}
	for _, dir := range filepath.SplitList(cmp.Or(p.userEnv["PATH"], "/usr/local/bin:/usr/bin:/bin")) {
		f.addPathDir(filepath.Clean(dir))
	}
	p.env["PATH"] = strings.Join(p.pathDirs, ":")
	f.addVersionManagers()
	f.addUsersPythonPackages()
	f.addInstallationAt("GOROOT")
	f.addInstallationAt("JAVA_HOME")
}

// distributionBinDirs hold too many programs to look at each, and their links
// are taken to stay within the system directories.
var distributionBinDirs = []string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}

func (f toolchainFinder) addPathDir(dir string) {
	p := f.policy
	// git puts its own directory first while it runs a hook. That must not change the policy.
	addedByGit := filepath.Base(dir) == "git-core"
	if !filepath.IsAbs(dir) || addedByGit || slices.Contains(p.pathDirs, dir) {
		return
	}
	resolved, granted := p.deriveTool(dir, originPATH)
	if !granted {
		return
	}
	p.pathDirs = append(p.pathDirs, dir)
	f.addInstallation(resolved)
	if slices.Contains(distributionBinDirs, resolved) {
		return
	}
	for _, entry := range readableEntries(resolved) {
		program := filepath.Join(resolved, entry.Name())
		p.toolFiles = append(p.toolFiles, program)
		if isLink(entry.Type()) {
			f.addLinkedProgram(program)
		}
	}
}

// addLinkedProgram grants the program in another directory that a link leads
// to, and the installation that it belongs to.
func (f toolchainFinder) addLinkedProgram(link string) {
	p := f.policy
	text, err := os.Readlink(link)
	if err != nil || !strings.Contains(text, "/") || !stage.IsExecutable(link) {
		return
	}
	program, err := p.resolver.resolve(link, symlinks{})
	if err != nil {
		return
	}
	if parent, _, isNodePackage := strings.Cut(program, "/node_modules/"); isNodePackage {
		p.deriveRead(filepath.Join(parent, "node_modules"), originPATH)
	} else {
		f.addInstallation(filepath.Dir(program))
	}
	p.deriveRead(link, originPATH)
}

var (
	// binDirNames are the names of directories whose parent is an installation.
	binDirNames = []string{"bin", "sbin", "shims", "condabin"}
	// installationParts are the entries of an installation that its programs need.
	installationParts = []string{
		"bin", "lib", "lib32", "lib64", "libexec", "include", "share", "boot", "conf/logging", "pyvenv.cfg", "ssl",
		"Cellar", "opt", "versions", "version", "plugins", "pyenv.d", "rbenv.d", "installs", "tools",
	}
	// condaParts are the further ones of a conda environment.
	condaParts = []string{"conda-meta", "etc", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu"}
)

// addInstallation grants the parts of the installation around a bin directory.
// They are granted by name, so whatever else lies there, credentials included, stays out.
func (f toolchainFinder) addInstallation(bin string) {
	p := f.policy
	prefix := filepath.Dir(bin)
	if f.visited[bin] || p.mayRead(prefix) || !slices.Contains(binDirNames, filepath.Base(bin)) {
		return
	}
	f.visited[bin] = true

	has := entryNames(prefix)
	// pyenv, rbenv and Homebrew are installed by git clone. Any other clone is a project.
	isClonedManager := has["shims"] || has["Cellar"] || has["pyenv.d"]
	isProject := has[".git"] && !isClonedManager
	isGoRoot := has["VERSION"] && has["pkg"] && has["src"]
	isJDK := has["release"] && has["lib"]

	parts := installationParts
	switch {
	case below(p.home, prefix), isProject:
		return
	case prefix == filepath.Join(p.home, ".local"):
		parts = []string{"lib"} // its share holds the data of all the user's programs
	case isGoRoot, isJDK:
		p.deriveRead(prefix, originPATH)
		return
	case has["conda-meta"]:
		parts = slices.Concat(installationParts, condaParts)
	}
	for _, part := range parts {
		topLevel, _, _ := strings.Cut(part, "/")
		if has[topLevel] {
			p.deriveTool(filepath.Join(prefix, part), originPATH)
		}
	}
	if has["pyvenv.cfg"] { // a virtual environment needs the Python that it was made from
		f.addLinkedProgram(filepath.Join(bin, "python"))
	}
}

func entryNames(dir string) map[string]bool {
	names := map[string]bool{}
	for _, entry := range readableEntries(dir) {
		names[entry.Name()] = true
	}
	return names
}

// A versionManager keeps toolchains below the user's home. The sandbox has
// another home, so a variable has to tell the manager where they are.
type versionManager struct {
	variable    string
	defaultRoot string   // relative to the user's home
	parts       []string // what to grant, relative to the root
}

// rootIn returns the default root, which follows XDG_DATA_HOME if it lies in that.
func (m versionManager) rootIn(env environment, home string) string {
	if rest, isData := strings.CutPrefix(m.defaultRoot, ".local/share/"); isData && filepath.IsAbs(env["XDG_DATA_HOME"]) {
		return filepath.Join(env["XDG_DATA_HOME"], rest)
	}
	return filepath.Join(home, m.defaultRoot)
}

var versionManagers = []versionManager{
	{"RUSTUP_HOME", ".rustup", []string{"toolchains", "settings.toml", "update-hashes"}},
	{"PYENV_ROOT", ".pyenv", []string{"version"}},
	{"RBENV_ROOT", ".rbenv", []string{"version"}},
	{"VOLTA_HOME", ".volta", []string{"tools"}},
	{"MISE_DATA_DIR", ".local/share/mise", []string{"installs", "plugins"}},
	{"MISE_GLOBAL_CONFIG_FILE", ".tool-versions", []string{"."}},
	{"ASDF_DATA_DIR", ".asdf", []string{"installs", "plugins"}},
	{"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", []string{"."}},
	{"NVM_DIR", ".nvm", []string{"nvm.sh", "nvm-exec", "alias", "versions"}},
}

func (f toolchainFinder) addVersionManagers() {
	p := f.policy
	for _, manager := range versionManagers {
		root := cmp.Or(p.userEnv[manager.variable], manager.rootIn(p.userEnv, p.home))
		for _, part := range manager.parts {
			_, granted := p.deriveTool(filepath.Join(root, part), manager.variable)
			if granted {
				p.env[manager.variable] = root
			}
		}
	}
	// The rustc on PATH is only rustup's proxy, which an update of the compiler leaves unchanged.
	if root := p.env["RUSTUP_HOME"]; root != "" {
		p.toolFiles = append(p.toolFiles, glob(filepath.Join(root, "toolchains/*/bin/rustc"))...)
	}
}

// addUsersPythonPackages grants what `pip install --user` has installed, also if it has no program on PATH.
func (f toolchainFinder) addUsersPythonPackages() {
	p := f.policy
	base := cmp.Or(p.userEnv["PYTHONUSERBASE"], filepath.Join(p.home, ".local"))
	if !filepath.IsAbs(base) {
		return
	}
	for _, site := range glob(filepath.Join(base, "lib/python*/site-packages")) {
		p.deriveTool(site, "pip install --user")
	}
}

// addInstallationAt grants the installation that a variable names, and passes the variable on.
func (f toolchainFinder) addInstallationAt(variable string) {
	p := f.policy
	root := p.userEnv[variable]
	if root == "" {
		return
	}
	// Not filepath.Join, which would drop a ".." before the link ahead of it is followed.
	bin, granted := p.deriveRead(root+"/bin", variable)
	if !granted {
		return
	}
	f.addInstallation(bin)
	p.env[variable] = root
	p.toolFiles = append(p.toolFiles, bin)
}
