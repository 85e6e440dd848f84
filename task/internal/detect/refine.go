package detect

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// cargoClaims goes by exclusion, since cargo refuses a crate below a workspace that is neither in it nor out.
func cargoClaims(outer, inner dir) bool {
	var manifest struct {
		Workspace *struct{ Members, Exclude []string }
	}
	if toml.Unmarshal([]byte(outer.text("Cargo.toml")), &manifest) != nil || manifest.Workspace == nil {
		return false
	}
	if isListed(manifest.Workspace.Members, outer.relative(inner.path)) {
		return true
	}
	isExcluded := slices.ContainsFunc(manifest.Workspace.Exclude, func(name string) bool { return outer.at(name).holds(inner.path) })
	return !isExcluded && !strings.Contains(inner.text("Cargo.toml"), "[workspace")
}

func refineCargo(p *part) {
	p.hasTests = p.hasTests || p.mentions("*.rs", "#[test]", "::test]", "::test(", "/// ```\n", "//! ```\n", "/// ```rust\n")
	if !strings.Contains(p.text("Cargo.toml"), "[workspace") {
		p.replace(" --workspace", "")
	}
	if p.survey.ci.runs("cargo test", "--all-features") {
		p.check("test").run += " --all-features"
	}
	if p.survey.ci.mentions("-D warnings", "-Dwarnings", "--deny warnings") {
		p.check("lint").run += " -- -D warnings"
	}
}

// mavenClaims follows the modules down from the outer pom.
func mavenClaims(outer, inner dir) bool {
	for _, declaration := range strings.Split(outer.text("pom.xml"), "<module>")[1:] {
		name, _, _ := strings.Cut(declaration, "<")
		module := outer.at(strings.TrimSuffix(strings.TrimSpace(name), "pom.xml"))
		isBetween := module != outer && outer.holds(module.path) && module.holds(inner.path)
		if module == inner || isBetween && mavenClaims(module, inner) {
			return true
		}
	}
	// What lies among a module's sources is a resource of it.
	return outer.at("src").holds(inner.path)
}

func refineMaven(p *part) {
	if p.mentions("pom.xml", "maven-failsafe-plugin") {
		p.check("test").run = "mvn -B verify" // the phase of integration tests
	}
	p.preferWrapper("mvnw")
}

func gradleClaims(outer, inner dir) bool {
	isBuildLogic := slices.Contains([]string{"buildSrc", "build-logic"}, path.Base(inner.path))
	isIncluded := strings.Contains(outer.text("settings.gradle", "settings.gradle.kts"), "includeBuild") && len(inner.at("src/test").files()) == 0
	return isBuildLogic || isIncluded || !inner.has("settings.gradle", "settings.gradle.kts")
}

func refineGradle(p *part) {
	if p.mentions("build.gradle*", "multiplatform") {
		p.check("test").run = "gradle --no-daemon jvmTest" // there is no task named test
	}
	p.preferWrapper("gradlew")
}

// preferWrapper runs the project's own wrapper script, which needs only Java, in place of the installed program.
func (p *part) preferWrapper(wrapper string) {
	if p.has(wrapper) {
		p.replace(p.program+" ", "./"+wrapper+" ")
		p.program = "java"
	}
}

// refineCMake turns on the options that build the tests, and those that CI always has on.
func refineCMake(p *part) {
	var flags string
	option := regexp.MustCompile(`(?i)\boption\s*\(\s*(\w+)\s+"(?:[^"\\]|\\.)*"\s*([^)]*)\)`)
	for _, match := range option.FindAllStringSubmatch(p.text("CMakeLists.txt"), -1) {
		name, initial := match[1], strings.ToUpper(strings.TrimSpace(match[2]))
		buildsTests := endsIn(strings.ToUpper(name), "*BUILD_TEST", "*BUILD_TESTS", "*BUILDTESTS", "*_TESTING", "*ENABLE_TESTS", "*WITH_TESTS")
		isOnInCI := p.survey.ci.mentions("-D"+name+"=ON", "-D"+name+"=On") && !p.survey.ci.mentions("-D"+name+"=OFF", "-D"+name+"=Off")
		isInstrument := containsAny(strings.ToUpper(name), "SAN", "COV", "FUZZ", "VALGRIND", "BENCH", "TIDY", "CUDA", "DOC", "MODULE")
		isOff := initial == "" || initial == "OFF" || initial == "FALSE"
		if isOff && (buildsTests || isOnInCI && !isInstrument) {
			flags += " -D" + name + "=ON"
		}
	}
	p.replace("cmake -S .", "cmake"+flags+" -S .")
	refineNative(p, p.mentions("CMakeLists.txt", "add_test", "ADD_TEST", "enable_testing", "ENABLE_TESTING", "include(CTest", "_discover_tests"))
}

// refineNative joins the build to the tests, whose programs it leaves in the private home.
// One build system is enough for a directory, and none if another tool drives it.
func refineNative(p *part, hasTests bool) {
	p.hasTests = true
	if hasTests {
		p.check("test").run = p.check("build").run + " && " + p.check("test").run
		p.drop("build")
	} else {
		p.drop("test")
	}
	p.replace(buildDir, p.inHome(buildDir))

	isDriven := containsAny(p.text("pyproject.toml"), "scikit-build", "scikit_build", "mesonpy")
	for _, other := range p.survey.parts {
		if other == p {
			break
		}
		isRival := other.dir == p.dir && slices.Equal(other.ecosystem.testFiles, cTests())
		switch {
		case !isRival:
			isDriven = isDriven || !hasTests && other.holds(p.path) && !p.isRoot()
		case hasTests && other.check("test") == nil:
			other.checks = nil
		case len(other.checks) > 0:
			isDriven = true
		}
	}
	if isDriven {
		p.checks = nil
	}
}

func refineRuby(p *part) {
	rakefile := p.text("Rakefile")
	test := p.check("test")
	switch {
	case p.has(".rspec") || len(p.ownFiles("*_spec.rb")) > 0 && strings.Contains(p.text("Gemfile", "*.gemspec"), "rspec"):
		test.run = "bundle exec rspec"
	case p.has("bin/rails"):
		test.run = "bundle exec bin/rails test"
	case containsAny(rakefile, "TestTask", "task :test", "task test:"):
	case p.hasTests && rakefile != "":
		test.run = "bundle exec rake"
	case p.hasTests:
		test.run = `bundle exec ruby -Ilib -Itest -e 'Dir["test/**/{test_*,*_test}.rb"].each { |file| require "./#{file}" }'`
	default:
		p.drop("test")
	}
	if !p.has("Gemfile") {
		p.replace("bundle exec ", "")
		p.install = ""
		p.program = "ruby"
	}
}

func refinePHP(p *part) {
	manifest := p.text("composer.json")
	if !strings.Contains(manifest, `"phpstan/phpstan"`) {
		p.drop("lint")
	}
	_, scripts, _ := strings.Cut(manifest, `"scripts"`)
	switch {
	case containsAny(scripts, `"test":`, `"test" :`):
		p.hasTests = true
		p.check("test").run = "composer run-script --timeout=0 test"
		if !containsAny(scripts, "phpunit", "pest", "artisan test") {
			p.check("test").expect = ""
		}
	case strings.Contains(manifest, "pestphp/pest"):
		p.check("test").run = "vendor/bin/pest"
	}
}

func dotnetClaims(outer, inner dir) bool {
	solution := outer.text("*.sln", "*.slnx")
	return slices.ContainsFunc(inner.glob("*.csproj", "*.fsproj"), func(project string) bool { return strings.Contains(solution, project) })
}

// refineDotnet names the file to build, since dotnet refuses to choose among several.
func refineDotnet(p *part) {
	p.hasTests = p.hasTests || p.mentions("*proj", "Microsoft.NET.Test.Sdk", "xunit", "NUnit", "MSTest")
	if files := p.glob(p.ecosystem.markers...); len(files) > 1 {
		p.replace("dotnet test", "dotnet test "+shellWord("./"+files[0]))
		p.replace("dotnet format", "dotnet format "+shellWord("./"+files[0]))
	}
}

func refineElixir(p *part) {
	p.installInputs = append(slices.Clone(p.installInputs), "apps/*/mix.exs")
	if !p.has("mix.lock") && !p.mentions("mix.exs", `"~>`, `">=`) {
		p.install = ""
	}
}

func refineZig(p *part) {
	script := p.text("build.zig")
	p.hasTests = strings.Contains(script, `step("test"`)
	for _, step := range p.survey.ci.wordsAfter("zig build") {
		isCheck := step == "examples" || isTestName(step)
		if isCheck && p.check(slug(step)) == nil && strings.Contains(script, `step("`+step+`"`) {
			p.checks = append(p.checks, check{name: slug(step), run: "zig build " + shellWord(step)})
		}
	}
	if strings.Contains(p.text("build.zig.zon"), "\n            .url") {
		p.note = "build.zig.zon names hosts of its own: run `zig build --fetch` once, or grant them with `taskr allow --network`"
	}
}
