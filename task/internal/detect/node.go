package detect

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"
)

type packageJSON struct {
	Name           string
	PackageManager string
	Scripts        map[string]string
	Workspaces     json.RawMessage

	Dependencies, DevDependencies, PeerDependencies, OptionalDependencies map[string]json.RawMessage
}

// readPackageJSON returns as much as can be read. A fault is for the package manager to report.
func readPackageJSON(d dir) packageJSON {
	manifest, isKnown := d.tree.packages[d.path]
	if !isKnown {
		_ = json.Unmarshal([]byte(d.text("package.json")), &manifest)
		d.tree.packages[d.path] = manifest
	}
	return manifest
}

func (m packageJSON) dependencies() map[string]json.RawMessage {
	all := map[string]json.RawMessage{}
	for _, some := range []map[string]json.RawMessage{m.Dependencies, m.DevDependencies, m.PeerDependencies, m.OptionalDependencies} {
		maps.Copy(all, some)
	}
	return all
}

// workspacePatterns returns the members' directories, from whichever of the three forms is used.
func workspacePatterns(d dir) []string {
	var listed struct{ Packages []string }
	if yaml.Unmarshal([]byte(d.text("pnpm-workspace.yaml")), &listed) == nil && len(listed.Packages) > 0 {
		return listed.Packages
	}
	workspaces := readPackageJSON(d).Workspaces
	if json.Unmarshal(workspaces, &listed.Packages) == nil || json.Unmarshal(workspaces, &listed) == nil {
		return listed.Packages
	}
	return nil
}

func nodeClaims(outer, inner dir) bool {
	return isListed(workspacePatterns(outer), outer.relative(inner.path))
}

// isListed reports whether a directory matches a workspace's patterns, of which those with "!" exclude.
func isListed(patterns []string, directory string) bool {
	listed := false
	for _, pattern := range patterns {
		pattern, excludes := strings.CutPrefix(pattern, "!")
		if !doublestar.MatchUnvalidated(path.Clean(pattern), directory) {
			continue
		}
		if excludes {
			return false
		}
		listed = true
	}
	return listed
}

// nodeToolchain chooses the package manager by the manifest's word, or else by the lock file.
func nodeToolchain(d dir, manifest packageJSON) toolchain {
	const npmFlags = " --prefer-offline --no-audit --no-fund"
	const pnpmFlags = " --prefer-offline --config.confirmModulesPurge=false"
	type manager struct {
		program          string
		locks            []string
		locked, unlocked string
	}
	managers := []manager{
		{"pnpm", []string{"pnpm-lock.yaml"}, "pnpm install --frozen-lockfile" + pnpmFlags, "pnpm install --no-lockfile" + pnpmFlags},
		{"bun", []string{"bun.lock", "bun.lockb"}, "bun install --frozen-lockfile", "bun install --no-save"},
		{"yarn", []string{"yarn.lock"}, "yarn install --frozen-lockfile --prefer-offline", "yarn install --no-lockfile --prefer-offline"},
		{"npm", []string{"package-lock.json", "npm-shrinkwrap.json"}, "npm ci" + npmFlags, "npm install" + npmFlags + " --no-package-lock"},
	}
	named, version, _ := strings.Cut(manifest.PackageManager, "@")
	usual := "npm"
	switch {
	case d.has("pnpm-workspace.yaml"):
		usual = "pnpm"
	case strings.HasPrefix(manifest.Scripts["test"], "bun "):
		usual = "bun"
	}
	var chosen manager
	for _, fits := range []func(manager) bool{
		func(m manager) bool { return m.program == named },
		func(m manager) bool { return d.has(m.locks...) },
		func(m manager) bool { return m.program == usual },
	} {
		if i := slices.IndexFunc(managers, fits); i >= 0 {
			chosen = managers[i]
			break
		}
	}
	isModernYarn := d.has(".yarnrc.yml") || named == "yarn" && !strings.HasPrefix(version, "1.")
	if chosen.program == "yarn" && isModernYarn {
		chosen.locked = "yarn install --immutable"
		chosen.unlocked = "yarn install"
	}

	t := toolchain{program: chosen.program, caches: []string{chosen.program}, install: chosen.unlocked}
	t.installInputs = slices.Concat(chosen.locks, []string{"pnpm-workspace.yaml", ".npmrc", ".yarnrc.yml", "patches/*"})
	if d.has(chosen.locks...) {
		t.install = chosen.locked
	}
	return t
}

func refineNode(p *part) {
	manifest := readPackageJSON(p.dir)
	dependencies := manifest.dependencies()
	if p.workspace != nil {
		p.program = p.workspace.program
		p.sharesSetup = true
	} else {
		p.toolchain = nodeToolchain(p.dir, manifest)
		if len(dependencies)+len(workspacePatterns(p.dir)) == 0 && p.program == "npm" {
			p.install = ""
		}
	}
	p.label = p.program
	for _, other := range append(p.fellows(), p.members()...) {
		if _, isUsed := dependencies[readPackageJSON(other.dir).Name]; isUsed {
			p.uses = append(p.uses, other)
		}
	}

	for _, script := range checkingScripts(p, manifest.Scripts) {
		if p.workspace != nil && runsInMember(p.workspace, script, p) {
			continue
		}
		c := check{name: slug(script), run: p.program + " run " + shellWord(script), needsBuild: script != "build"}
		if strings.HasPrefix(script, "test") {
			command := expandScript(manifest.Scripts, script)
			c.expect = expectOf(command)
			if strings.Contains(command, "react-scripts test") {
				c.run = "CI=true " + c.run // or it waits for changes
			}
		}
		p.checks = append(p.checks, c)
	}
	p.hasTests = true // a script's word for it is all there is
}

// checkingScripts chooses the scripts that become gates: those with the usual names, and the checks that CI runs.
func checkingScripts(p *part, scripts map[string]string) []string {
	const placeholder = "no test specified" // in the script that `npm init` writes
	isUsable := func(name string) bool {
		command := scripts[name]
		return command != "" && !containsAny(command, placeholder, "--watch ") && !strings.HasSuffix(command, "--watch")
	}
	var chosen []string
	for _, synonyms := range [][]string{
		{"build"}, {"format:check", "fmt:check", "prettier:check"}, {"typecheck", "type-check", "check-types"}, {"lint"}, {"test", "test:unit", "test:ci"},
	} {
		if i := slices.IndexFunc(synonyms, isUsable); i >= 0 {
			chosen = append(chosen, synonyms[i])
		}
	}
	hasTest := slices.ContainsFunc(chosen, isTestName)
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		isCheck := endsIn(name, "test*", "lint*", "check*", "type*")
		repeatsTests := hasTest && (containsAny(name, "cov", ":ci", "-ci") || strings.Contains(scripts[name], "affected"))
		needsMore := containsAny(name+" "+scripts[name], "e2e", "browser", "playwright", "cypress", "docker", ":fix", "--fix")
		isCalled := slices.ContainsFunc(chosen, func(other string) bool { return slices.Contains(calledScripts(scripts, other), name) })
		if isCheck && !repeatsTests && !needsMore && !isCalled && p.survey.ci.runsScript(p.path, name) {
			chosen = append(chosen, name)
		}
	}
	return chosen
}

func isTestName(name string) bool { return strings.HasPrefix(name, "test") }

// calledScripts returns a script's name, and those of the scripts that it runs in turn.
func calledScripts(scripts map[string]string, name string) []string {
	called := []string{name}
	for i := 0; i < len(called); i++ {
		for _, command := range splitCommands(scripts[called[i]]) {
			if strings.HasPrefix(command, "cd ") {
				break // the scripts of another package follow
			}
			if next := scriptRunBy(command); scripts[next] != "" && !slices.Contains(called, next) {
				called = append(called, next)
			}
		}
	}
	return called
}

// expandScript returns the commands of a script and of those that it runs.
func expandScript(scripts map[string]string, name string) string {
	var commands []string
	for _, called := range calledScripts(scripts, name) {
		commands = append(commands, scripts[called])
	}
	return strings.Join(commands, "\n")
}

// scriptRunBy returns the script that a command such as `npm run lint` names in its own package, or "".
func scriptRunBy(command string) string {
	if containsAny(command+" ", " --filter", " --prefix", " --workspace", " --cwd", " --dir", " -w ", " -r ", " -C ", " -F ") {
		return ""
	}
	words := slices.DeleteFunc(strings.Fields(command), func(word string) bool {
		return strings.HasPrefix(word, "-") || strings.Contains(word, "=")
	})
	if len(words) < 2 || !slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, words[0]) {
		return ""
	}
	if words[1] == "run" && len(words) > 2 {
		return words[2]
	}
	if words[0] == "bun" {
		return "" // `bun test` and `bun build` are its own commands
	}
	return words[1]
}

// runsInMember reports whether a workspace's script of some name does that work for a member too.
func runsInMember(workspace *part, script string, member *part) bool {
	if workspace.check(slug(script)) == nil {
		return false
	}
	command := " " + expandScript(readPackageJSON(workspace.dir).Scripts, script) + " "
	name := cmp.Or(readPackageJSON(member.dir).Name, path.Base(member.path))
	isFiltered := containsAny(command, "--filter", " -F ", " -w ", "--workspace ", "--workspace=", "yarn workspace ", "--scope")
	var covers bool
	switch {
	case isFiltered:
		isNamed := slices.ContainsFunc(strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" ='\"\n", r) }), func(word string) bool {
			return isListed([]string{word}, name) || isListed([]string{word}, workspace.relative(member.path)) || word == "*"
		})
		covers = isNamed && !strings.Contains(command, "!")
	case containsAny(command, " -r ", "--recursive") && strings.Contains(command, "pnpm"):
		covers = true
	case containsAny(command, "--workspaces", " -ws ", "yarn workspaces", "turbo ", "lerna ", " nx "):
		covers = true
	case isTestName(script):
		// Jest and Vitest run the members' tests where they are told of projects.
		config := workspace.text("vitest.config.*", "vite.config.*", "jest.config.*")
		covers = containsAny(command, "vitest", "jest") && (workspace.has("vitest.workspace.*") || strings.Contains(config, "projects"))
	default:
		covers = script != "build" // a linter in the root looks at all below it
	}
	if covers && isTestName(script) {
		workspace.survey.merged[member.ecosystem][member.path] = workspace
		workspace.uses = append(workspace.uses, member)
	}
	if covers && script == "build" {
		workspace.buildsMembers = true
	}
	return covers
}

func refineDeno(p *part) {
	// deno.jsonc has comments, so this does not go through a JSON decoder.
	_, tasks, _ := strings.Cut(p.text(p.ecosystem.markers...), `"tasks"`)
	tasks, _, _ = strings.Cut(tasks, "\n  }")
	switch {
	case containsAny(tasks, `"test":`, `"test" :`):
		p.hasTests = true
		*p.check("test") = check{name: "test", run: "deno task test", expect: expectOf(tasks)}
	case readPackageJSON(p.dir).Scripts["test"] != "":
		p.drop("test") // the tests are written for Node, and deno.json is there to publish them
	}
}
