package tools

import (
	_ "embed"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/taskr-dev/taskr/confine"
)

//go:embed sitecustomize.py
var siteCustomize string

// Copies holds the places in which the user has installed the checkout's own
// Python packages: editable, or as a copy. For each directory of installed packages
// it lists the directories of the tree, relative to its root, that are to come before it.
type Copies map[string][]string

// FindCopies looks in the Pythons that lie in the readable directories.
func (u User) FindCopies(readable []string) Copies {
	copies := Copies{}
	if u.checkout == "" {
		return copies
	}
	projects := u.pythonProjects()
	packages := u.packagesOf(projects)
	sites := activeSites(readable)
	if len(projects) > 0 {
		sites = append(sites, sharedSites(readable)...) // these may be many, and taskr starts often
	}
	for _, site := range sites {
		var dirs []string
		for _, name := range namesIn(site) {
			if dir, isOwn := packages[name]; isOwn {
				dirs = append(dirs, dir)
			}
			dirs = append(dirs, u.editableDirs(site, name)...)
		}
		if len(dirs) > 0 {
			slices.Sort(dirs)
			copies[resolved(site)] = slices.Compact(dirs)
		}
	}
	return copies
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func namesIn(dir string) []string {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(0) // what cannot be listed counts as empty
	return names
}

// activeSites returns the user's own site, and those of the environments on PATH, among the readable directories.
func activeSites(readable []string) []string {
	var sites []string
	for _, dir := range readable {
		switch filepath.Base(dir) {
		case "site-packages":
			sites = append(sites, dir)
		case "lib":
			sites = append(sites, pythonSitesIn(dir)...)
		}
	}
	return sites
}

// sharedSites returns those of the system and of version managers.
func sharedSites(readable []string) []string {
	var sites []string
	for _, dir := range readable {
		switch filepath.Base(dir) {
		case "usr":
			sites = append(sites, pythonSitesIn(below(dir, "local/lib"))...)
			sites = append(sites, below(dir, "lib/python3/dist-packages"))
		case "versions": // pyenv
			sites = append(sites, pythonSitesOfVersions(dir)...)
		case "installs": // asdf and mise
			sites = append(sites, pythonSitesOfVersions(below(dir, "python"))...)
		}
	}
	return sites
}

func pythonSitesOfVersions(dir string) []string {
	var sites []string
	for _, version := range entriesOf(dir) {
		sites = append(sites, pythonSitesIn(below(version, "lib"))...)
	}
	return sites
}

// entriesInCheckout follows no link, which could lead anywhere and so tell a task what lies there.
func (u User) entriesInCheckout(dir string) []os.DirEntry {
	path := filepath.Join(u.checkout, dir)
	if resolved(path) != path {
		return nil
	}
	entries, _ := os.ReadDir(path) // what cannot be listed counts as empty
	return entries
}

// pythonProjects lists the directories with a manifest: the root, those in it, and those in the usual homes of a monorepo's parts.
func (u User) pythonProjects() []string {
	dirs := []string{"."}
	for _, parent := range []string{".", "packages", "libs", "apps", "services", "python"} {
		for _, entry := range u.entriesInCheckout(parent) {
			if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
				dirs = append(dirs, filepath.Join(parent, entry.Name()))
			}
		}
	}
	return slices.DeleteFunc(dirs, func(dir string) bool {
		return !exists(filepath.Join(u.checkout, dir, "pyproject.toml")) && !exists(filepath.Join(u.checkout, dir, "setup.py"))
	})
}

// packagesOf maps the names of projects' top-level packages and modules to the directory that holds them.
func (u User) packagesOf(projects []string) map[string]string {
	packages := map[string]string{}
	for _, project := range projects {
		for _, dir := range []string{project, filepath.Join(project, "lib"), filepath.Join(project, "src")} {
			for _, entry := range u.entriesInCheckout(dir) {
				name := entry.Name()
				isModule := strings.HasSuffix(name, ".py") && name != "setup.py"
				isPackage := entry.IsDir() && exists(filepath.Join(u.checkout, dir, name, "__init__.py"))
				// Careless packages install their tests, which makes those no copy of this project's.
				if (isModule || isPackage) && name != "tests" && name != "test" {
					packages[name] = dir
				}
			}
		}
	}
	return packages
}

// editableDirs returns the directories of the checkout that one entry of a site makes importable.
func (u User) editableDirs(site, name string) []string {
	// A list of paths names those directories. A finder names the packages in them.
	isList := strings.HasSuffix(name, ".pth") || strings.HasSuffix(name, ".egg-link")
	isFinder := strings.HasSuffix(name, ".py") && strings.HasPrefix(strings.TrimLeft(name, "_"), "editable")
	if !isList && !isFinder {
		return nil
	}
	text := string(readOptional(filepath.Join(site, name)))
	paths := strings.Split(strings.ReplaceAll(text, "\r", ""), "\n")
	if isFinder {
		paths = packagesInFinder(text)
	}
	var dirs []string
	for _, path := range paths {
		if dir, inside := u.inCheckout(path); inside {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// packagesInFinder reads pairs such as 'calc': '/project/src/calc', and returns the directories to import from.
func packagesInFinder(text string) []string {
	var dirs []string
	for _, pair := range regexp.MustCompile(`'([\w.]+)'[:,] '(/[^']+)'`).FindAllStringSubmatch(text, -1) {
		path := strings.TrimSuffix(strings.TrimSuffix(pair[2], "/__init__.py"), ".py")
		if dir, isNamedAlike := strings.CutSuffix(path, "/"+strings.ReplaceAll(pair[1], ".", "/")); isNamedAlike {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// inCheckout returns an absolute path relative to the checkout, if it lies there.
func (u User) inCheckout(path string) (relative string, inside bool) {
	if !filepath.IsAbs(path) || u.checkout == "" {
		return "", false
	}
	relative, err := filepath.Rel(u.checkout, resolved(path))
	return relative, err == nil && filepath.IsLocal(relative)
}

// PreferTree has a sandbox import the tree under test where the user's tools import their checkout or a copy of it.
func (u User) PreferTree(l *confine.Layout, copies Copies, isGranted func(variable string) bool) {
	for _, variable := range []string{"PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "LD_LIBRARY_PATH"} {
		for _, path := range filepath.SplitList(u.Env[variable]) {
			if dir, inside := u.inCheckout(path); inside && isGranted(variable) {
				searchFirst(l, variable, filepath.Join("{{work.dir}}", confine.Verbatim(dir)))
			}
		}
	}
	if len(copies) == 0 {
		return
	}
	const dir = ".taskr/python"
	l.Files[below(dir, "sitecustomize.py")] = "COPIES = " + confine.Verbatim(pythonLiteral(map[string][]string(copies))) + "\n" + siteCustomize
	searchFirst(l, "PYTHONPATH", confine.Verbatim(below(l.Home, dir)))
}
