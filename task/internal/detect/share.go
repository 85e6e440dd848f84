package detect

import (
	"regexp"
	"slices"
	"strings"
)

// This file finds out whether a part's install reads nothing but its inputs, so
// that it can be shared. A pass on a shared setup lets a task land, so in doubt it is not.

func (p *part) canShareInstall() bool {
	isSelfContained := p.ecosystem.isSelfContained
	return isSelfContained != nil && isSelfContained(p) && len(p.setupInputs()) > 0 && !p.survey.options.Offline
}

// metadataFiles returns patterns for the files that a Python manifest names, such as its readme. An install fails without them.
func (p *part) metadataFiles() []string {
	if p.ecosystem.name != "python" {
		return nil
	}
	var patterns []string
	for _, member := range p.withMembers() {
		manifest := member.text("pyproject.toml")
		for _, name := range member.glob("*") {
			if containsAny(manifest, `"`+name+`"`, "'"+name+"'") {
				patterns = append(patterns, literalPattern(member.join(name)))
			}
		}
	}
	return patterns
}

// ignores reports whether a .gitignore in the part or above it has a word.
func (p *part) ignores(word string) bool {
	return slices.ContainsFunc(p.lineage(), func(d dir) bool { return strings.Contains(d.text(".gitignore"), word) })
}

// withMembers returns the part and the members of its workspace.
func (p *part) withMembers() []*part { return append([]*part{p}, p.members()...) }

func nodeIsSelfContained(p *part) bool {
	runsOwnCode := p.has(".pnpmfile.*", ".yarnrc.yml", ".yarnrc") || strings.HasPrefix(p.install, "yarn install --immutable")
	copiesMembers := containsAny(strings.ToLower(p.text(".npmrc", "pnpm-workspace.yaml")), "inject", "pnpmfile", "install-links")
	if runsOwnCode || copiesMembers || !p.ignores("node_modules") {
		return false
	}
	patterns := workspacePatterns(p.dir)
	for _, file := range filesNamed(p.files(), []string{"package.json"}) {
		d := p.survey.root.at(file).at("..")
		isInstalled := d == p.dir || isListed(patterns, p.relative(d.path))
		if isInstalled && installsFromSources(d) {
			return false
		}
	}
	return true
}

// installsFromSources reports whether installing a package runs its own code, or copies files of the tree.
func installsFromSources(d dir) bool {
	// These install git hooks, or check which package manager runs.
	harmless := regexp.MustCompile(`^(npx )?(husky( install)?|simple-git-hooks|lefthook install|only-allow \w+)$`)
	scripts := readPackageJSON(d).Scripts
	for _, name := range []string{"pnpm:devPreinstall", "preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare", "dependencies"} {
		if script := scripts[name]; script != "" && !harmless.MatchString(script) {
			return true
		}
	}
	localDependency := regexp.MustCompile(`"(file:|portal:|git\+file:|injected")`)
	for _, version := range readPackageJSON(d).dependencies() {
		if strings.HasPrefix(string(version), `".`) {
			return true
		}
	}
	return d.has("binding.gyp") || localDependency.MatchString(d.text("package.json"))
}

// pythonIsSelfContained accepts an editable install whose metadata is all in the manifest.
// Poetry names its environment after the checkout's path, which differs under isolation landlock.
func pythonIsSelfContained(p *part) bool {
	if strings.Contains(p.install, "poetry") {
		return false
	}
	// A requirement that names another file, or a directory to copy.
	namesFile := regexp.MustCompile(`(?m)^\s*(-[rcef]|--(requirement|constraint|editable|find-links)|[./])|file:|source = \{ (directory|path) =|\bpath *= *"[^"]*\.(whl|gz)"`)
	runsOwnCode := regexp.MustCompile(`\bdynamic *=|\b(attr|file):|hooks|backend-path|cmdclass|force-include|editable *= *false`)
	return !slices.ContainsFunc(p.withMembers(), func(member *part) bool {
		py := python{part: member}
		manifests := member.text("pyproject.toml", "setup.cfg")
		py.declared = manifests
		isBuilt := member.has("setup.py", "pdm_build.py", "build.py") || py.hasCompiledCode() || runsOwnCode.MatchString(manifests)
		return isBuilt || namesFile.MatchString(member.text(append(py.requirementsFiles(), "uv.lock")...))
	})
}

// rubyIsSelfContained refuses a Gemfile that loads further code, as a gemspec is.
func rubyIsSelfContained(p *part) bool {
	loadsFile := regexp.MustCompile(`(?m)gemspec|\bpath\b|eval|^\s*(require|load)|File\.|file:`)
	return !loadsFile.MatchString(p.text("Gemfile"))
}

// elixirIsSelfContained needs no look at mix.exs: the install only downloads what the lock file names.
func elixirIsSelfContained(p *part) bool { return p.has("mix.lock") && p.ignores("deps") }
