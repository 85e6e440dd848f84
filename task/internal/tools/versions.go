package tools

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/taskr-dev/taskr/confine"
)

// Version managers look for their settings in the user's home and in the
// directories above a project. A sandbox has neither, so it is told what they say.

const toolVersionsFile = ".tool-versions"

// dirsAbove returns the directories above the checkout, the nearest last.
func (u User) dirsAbove() []string {
	var dirs []string
	for dir := u.checkout; filepath.IsAbs(dir) && dir != "/"; {
		dir = filepath.Dir(dir)
		dirs = slices.Insert(dirs, 0, dir)
	}
	return dirs
}

// filesAbove returns the files of some names in those directories. Links are
// left out, since one of the directories may be a checkout, where a task could land one.
func (u User) filesAbove(names ...string) []string {
	var files []string
	for _, dir := range u.dirsAbove() {
		for _, name := range names {
			file := filepath.Join(dir, name)
			if info, err := os.Lstat(file); err == nil && info.Mode().IsRegular() {
				files = append(files, file)
			}
		}
	}
	return files
}

// In these lists of files, a later one outranks an earlier one.

func (u User) toolVersionsFiles() []string {
	return append([]string{u.inHome(toolVersionsFile)}, u.filesAbove(toolVersionsFile)...)
}

func (u User) miseFiles() []string {
	dir := cmp.Or(u.Env["MISE_CONFIG_DIR"], u.inConfigHome("mise"))
	files := entriesOf(below(dir, "conf.d"))
	files = append(files, cmp.Or(u.Env["MISE_GLOBAL_CONFIG_FILE"], below(dir, "config.toml")), below(dir, "mise.toml"), below(dir, "config.local.toml"))
	return append(files, u.filesAbove("mise.toml", ".mise.toml")...)
}

func (u User) asdfrc() string { return cmp.Or(u.Env["ASDF_CONFIG_FILE"], u.inHome(".asdfrc")) }

func (u User) versionFiles() []string {
	return slices.Concat(u.toolVersionsFiles(), u.miseFiles(), []string{u.asdfrc()})
}

// entriesOf returns the paths of what is in a directory.
func entriesOf(dir string) []string {
	if !filepath.IsAbs(dir) {
		return nil
	}
	entries, _ := os.ReadDir(dir) // what cannot be listed counts as empty
	var paths []string
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil && filepath.IsAbs(path)
}

// ChooseVersions has the user's version managers pick the same versions in a sandbox as in the checkout.
func (u User) ChooseVersions(l *confine.Layout) {
	if exists(cmp.Or(u.Env["ASDF_DATA_DIR"], u.inHome(".asdf"))) {
		u.addASDF(l)
	}
	if exists(cmp.Or(u.Env["MISE_DATA_DIR"], u.inDataHome("mise"))) {
		u.addMise(l)
	}
	if nvm := below(cmp.Or(u.Env["NVM_DIR"], u.inHome(".nvm")), "nvm.sh"); exists(nvm) {
		l.Files[".nvm/nvm.sh"] = `. "$NVM_DIR/nvm.sh"` + "\n" // for scripts that name it by ~
	}
	for _, manager := range singleVersionManagers {
		if u.Env[manager.variable] == "" && !exists(below(u.checkout, manager.file)) {
			setenv(l, manager.variable, u.versionAbove(manager.file))
		}
	}
}

// singleVersionManagers take a version from the nearest file of one name, or from a variable.
var singleVersionManagers = []struct{ file, variable string }{
	{".python-version", "PYENV_VERSION"},
	{".ruby-version", "RBENV_VERSION"},
	{".node-version", "NODENV_VERSION"},
}

// versionAbove returns the versions in the nearest such file above the checkout, in the form of a variable.
func (u User) versionAbove(name string) string {
	for _, file := range slices.Backward(u.filesAbove(name)) {
		if lines := wordsByLine(file); len(lines) > 0 {
			return confine.Verbatim(strings.Join(slices.Concat(lines...), ":"))
		}
	}
	return ""
}

// wordsByLine reads a file without its comments and empty lines.
func wordsByLine(file string) [][]string {
	var lines [][]string
	for line := range strings.Lines(string(readOptional(file))) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, words)
		}
	}
	return lines
}

// readToolVersions returns the versions of each tool.
func readToolVersions(files ...string) map[string][]string {
	versions := map[string][]string{}
	for _, file := range files {
		for _, words := range wordsByLine(file) {
			versions[words[0]] = words[1:]
		}
	}
	return versions
}

func (u User) addASDF(l *confine.Layout) {
	versions := readToolVersions(u.toolVersionsFiles()...)
	var text strings.Builder
	for _, tool := range slices.Sorted(maps.Keys(versions)) {
		text.WriteString(tool + " " + strings.Join(versions[tool], " ") + "\n")
	}
	l.Files[toolVersionsFile] = confine.Verbatim(text.String())
	if readAssignments(u.asdfrc())["legacy_version_file"] == "yes" {
		l.Files[".asdfrc"] = "legacy_version_file = yes\n"
	}
}

// miseConfig is the part of mise's settings that a sandbox gets. The rest, such as [env], may hold secrets.
type miseConfig struct {
	Tools    map[string][]string `toml:"tools"`
	Settings miseSettings        `toml:"settings"`
}

type miseSettings struct {
	Experimental bool     `toml:"experimental,omitempty"`
	VersionFiles []string `toml:"idiomatic_version_file_enable_tools,omitempty"`
}

// miseVersions returns the versions in an entry of [tools]: a string, a table with options, or a list of those.
func miseVersions(entry any) []string {
	switch entry := entry.(type) {
	case string:
		return []string{entry}
	case map[string]any:
		return miseVersions(entry["version"])
	case []any:
		var versions []string
		for _, item := range entry {
			versions = append(versions, miseVersions(item)...)
		}
		return versions
	}
	return nil
}

func (u User) addMise(l *confine.Layout) {
	config := miseConfig{Tools: map[string][]string{}}
	set := func(tool string, versions []string) {
		asdfNames := map[string]string{"nodejs": "node", "golang": "go"}
		if len(versions) > 0 {
			config.Tools[cmp.Or(asdfNames[tool], tool)] = versions
		}
	}
	for _, file := range slices.Concat([]string{u.inHome(toolVersionsFile)}, u.miseFiles(), u.filesAbove(toolVersionsFile)) {
		if filepath.Ext(file) != ".toml" {
			for tool, versions := range readToolVersions(file) {
				set(tool, versions)
			}
			continue
		}
		found := struct {
			Tools    map[string]any `toml:"tools"`
			Settings *miseSettings  `toml:"settings"`
		}{Settings: &config.Settings}
		_ = toml.Unmarshal(readOptional(file), &found) // a fault is for mise to report, on the host
		for tool, entry := range found.Tools {
			set(tool, miseVersions(entry))
		}
	}
	text, err := toml.Marshal(config)
	if err != nil {
		return
	}
	const file = ".config/mise/config.toml"
	l.Files[file] = confine.Verbatim(string(text))
	setenv(l, "MISE_GLOBAL_CONFIG_FILE", below(l.Home, file))
	// Whatever the tree's own settings run is confined, like a gate.
	setenv(l, "MISE_TRUSTED_CONFIG_PATHS", "{{work.dir}}")
}
