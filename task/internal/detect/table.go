package detect

// An ecosystem is one row of the table. To add one, add a row and a fixture in testdata.
type ecosystem struct {
	name string
	// markers are the names of the manifests that make a directory a part.
	markers []string
	// testFiles are the ends of the paths of its tests.
	testFiles []string

	// toolchain is what a part of this ecosystem gets, unless refine changes it.
	toolchain
	// untested stands in for the tests of a part that has none, so that it is at least built.
	untested string

	// claims reports whether a manifest makes a directory below it a member of its workspace.
	claims func(outer, inner dir) bool
	// membersAreParts gives members gates of their own. Otherwise the workspace's commands take them in.
	membersAreParts bool
	// refine adapts a part to what its manifests say.
	refine func(*part)
	// isSelfContained, if set, reports whether a part's install reads no file but its inputs.
	isSelfContained func(*part) bool
}

// A toolchain says how a part is installed and checked.
type toolchain struct {
	// program must be installed for any of this to run.
	program string
	// caches are values for `caches`, each of which brings the hosts of the user's registry.
	caches []string
	// hosts are those of public registries, where the caches bring none.
	hosts []string
	// install is the setup, and installInputs are the files that it reads beside the markers.
	install       string
	installInputs []string
	checks        []check
}

// A check becomes a gate.
type check struct {
	name, run string
	// expect matches a line that is printed only if a test ran.
	expect string
	// fix mends what run finds.
	fix string
	// program must be installed, beside the toolchain's.
	program string
	// A check that has ifFiles or ifCI is only for a part that has one of those
	// files, in it or above it, or whose CI has one of those words.
	ifFiles, ifCI []string
	// needsBuild makes it wait for the check "build" of the part and of the members that the part uses.
	needsBuild bool
}

// What each test runner prints once it has run a test.
const (
	expectGo        = `^ok .*[^]]$` // but not "ok  pkg  [no tests to run]"
	expectPassed    = `[1-9]\d* passed`
	expectUnittest  = `^Ran [1-9]`
	expectNode      = `^\S+ pass [1-9]`
	expectBun       = `^ *[1-9]\d* pass`
	expectMocha     = `[1-9]\d* passing`
	expectMaven     = `Tests run: [1-9]`
	expectGradle    = `^> Task \S*[tT]est( UP-TO-DATE| FROM-CACHE)?$`
	expectCTest     = `tests passed.* out of [1-9]`
	expectMeson     = `^Ok: +[1-9]`
	expectAutotools = `PASS: +[^0 ]`
	expectRuby      = `[1-9]\d* (runs|tests|examples?),`
	expectPHP       = `OK \([1-9]|Tests: +[1-9]`
	expectDotnet    = `(Passed|succeeded): +[1-9]`
	expectElixir    = `[1-9]\d* (tests?|doctests?|propert|passed)`
	expectZig       = `[1-9]\d*/\d+ tests passed|run .*cached`
)

// buildDir lies in the private home, where it needs no ignore rule. Each part gets its own.
const buildDir = "~/build"

// ecosystems returns the table. Where two rows could serve one directory, the earlier has the plain gate names.
func ecosystems() []*ecosystem {
	return []*ecosystem{{
		name:      "go",
		markers:   []string{"go.mod", "go.work"},
		testFiles: []string{"*_test.go"},
		toolchain: toolchain{program: "go", caches: []string{"go"}, checks: []check{
			{name: "fmt", run: "! gofmt -l $(go list -f '{{.Dir}}/*.go' ./...) 2>&1 | grep .", ifCI: []string{"gofmt "}, fix: "go fmt ./..."},
			{name: "vet", run: "go vet ./..."},
			{name: "lint", run: "golangci-lint run", program: "golangci-lint", ifFiles: []string{".golangci.yml", ".golangci.yaml", ".golangci.toml", ".golangci.json"}},
			{name: "test", run: "go test ./...", expect: expectGo},
		}},
		untested:        "go test ./...",
		claims:          goClaims,
		membersAreParts: true,
		refine:          refineGo,
	}, {
		name:            "node",
		markers:         []string{"package.json"},
		testFiles:       scriptTests(),
		claims:          nodeClaims,
		membersAreParts: true,
		refine:          refineNode, // the toolchains are in nodeToolchain, and the checks are the manifest's scripts
		isSelfContained: nodeIsSelfContained,
	}, {
		name:      "deno",
		markers:   []string{"deno.json", "deno.jsonc"},
		testFiles: scriptTests(),
		toolchain: toolchain{program: "deno", caches: []string{"deno", "npm"}, hosts: []string{"jsr.io", "deno.land"}, checks: []check{
			{name: "fmt", run: "deno fmt --check", ifCI: []string{"deno fmt"}, fix: "deno fmt"},
			{name: "lint", run: "deno lint", ifCI: []string{"deno lint"}},
			{name: "test", run: "deno test -A", expect: expectPassed},
		}},
		claims: manifestSays("deno.json*", `"workspace"`),
		refine: refineDeno,
	}, {
		name:      "python",
		markers:   []string{"pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "tox.ini", "noxfile.py", "pytest.ini", "conftest.py"},
		testFiles: []string{"test_*.py", "*_test.py", "tests.py"},
		toolchain: toolchain{program: "python3", caches: []string{"pip"}, checks: []check{
			{name: "fmt", run: "ruff format --check", ifCI: []string{"ruff format"}, fix: "ruff format"},
			{name: "lint", run: "ruff check", ifCI: []string{"ruff check"}, ifFiles: []string{"ruff.toml", ".ruff.toml"}},
		}},
		claims:          uvClaims,
		membersAreParts: true,
		refine:          refinePython,
		isSelfContained: pythonIsSelfContained,
	}, {
		name:      "cargo",
		markers:   []string{"Cargo.toml"},
		testFiles: []string{"tests/*.rs"},
		toolchain: toolchain{program: "cargo", caches: []string{"cargo"}, checks: []check{
			{name: "fmt", run: "cargo fmt --all --check", program: "cargo-fmt", ifCI: []string{"cargo fmt"}, fix: "cargo fmt --all"},
			{
				name: "lint", run: "cargo clippy --workspace --all-targets", program: "cargo-clippy",
				ifCI: []string{"cargo clippy"}, ifFiles: []string{"clippy.toml", ".clippy.toml"},
			},
			{name: "test", run: "cargo test --workspace", expect: expectPassed},
		}},
		untested: "cargo test --workspace",
		claims:   cargoClaims,
		refine:   refineCargo,
	}, {
		name:      "maven",
		markers:   []string{"pom.xml"},
		testFiles: jvmTests(),
		toolchain: toolchain{program: "mvn", caches: []string{"maven"}, checks: []check{
			{name: "test", run: "mvn -B test", expect: expectMaven},
		}},
		untested: "mvn -B test",
		claims:   mavenClaims,
		refine:   refineMaven,
	}, {
		name:      "gradle",
		markers:   []string{"settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"},
		testFiles: jvmTests(),
		toolchain: toolchain{program: "gradle", caches: []string{"gradle"}, checks: []check{
			{name: "test", run: "gradle --no-daemon test", expect: expectGradle},
		}},
		untested: "gradle --no-daemon test",
		claims:   gradleClaims,
		refine:   refineGradle,
	}, {
		name:      "cmake",
		markers:   []string{"CMakeLists.txt"},
		testFiles: cTests(),
		toolchain: toolchain{program: "cmake", checks: []check{
			{name: "build", run: "cmake -S . -B " + buildDir + " && cmake --build " + buildDir + " -j $(nproc)"},
			{name: "test", run: "ctest --test-dir " + buildDir + " --output-on-failure", expect: expectCTest},
		}},
		claims: always,
		refine: refineCMake,
	}, {
		name:      "meson",
		markers:   []string{"meson.build"},
		testFiles: cTests(),
		toolchain: toolchain{program: "meson", checks: []check{
			{name: "build", run: "{ test -f " + buildDir + "/build.ninja || meson setup " + buildDir + "; } && meson compile -C " + buildDir},
			{name: "test", run: "meson test -C " + buildDir + " --print-errorlogs", expect: expectMeson},
		}},
		claims: always,
		refine: func(p *part) { refineNative(p, p.mentions("meson.build", "test(")) },
	}, {
		name:      "autotools",
		markers:   []string{"configure.ac"},
		testFiles: cTests(),
		toolchain: toolchain{program: "autoreconf", checks: []check{
			// autoreconf writes beside the sources, so it gets a copy of them.
			{name: "build", run: "rm -rf " + buildDir + " && cp -a . " + buildDir + " && cd " + buildDir + " && autoreconf -i && ./configure && make -j $(nproc)"},
			{name: "test", run: "make check VERBOSE=1", expect: expectAutotools},
		}},
		claims: always,
		refine: func(p *part) { refineNative(p, p.mentions("*.am", "TESTS")) },
	}, {
		name:      "ruby",
		markers:   []string{"Gemfile", "Rakefile"},
		testFiles: []string{"*_test.rb", "test_*.rb", "*_spec.rb", "spec_*.rb"},
		toolchain: toolchain{
			program: "bundle", hosts: []string{"rubygems.org", "index.rubygems.org"},
			install:       "bundle config set --global path ~/gems && bundle install",
			installInputs: []string{"Gemfile.lock", "*.gemspec"},
			checks: []check{
				{name: "lint", run: "bundle exec rubocop", ifCI: []string{"rubocop"}},
				{name: "test", run: "bundle exec rake test", expect: expectRuby},
			},
		},
		claims:          func(_, inner dir) bool { return !inner.has("Gemfile") },
		refine:          refineRuby,
		isSelfContained: rubyIsSelfContained,
	}, {
		name:      "php",
		markers:   []string{"composer.json"},
		testFiles: []string{"*Test.php", "*.phpt"},
		toolchain: toolchain{
			program: "composer", caches: []string{"composer"}, hosts: []string{"repo.packagist.org", "packagist.org", "api.github.com", "codeload.github.com"},
			install:       "composer install --no-interaction --no-progress",
			installInputs: []string{"composer.lock"},
			checks: []check{
				{name: "lint", run: "vendor/bin/phpstan analyse --no-progress", ifFiles: []string{"phpstan.neon", "phpstan.neon.dist", "phpstan.dist.neon"}},
				{name: "test", run: "vendor/bin/phpunit", expect: expectPHP},
			},
		},
		refine: refinePHP,
	}, {
		name:      "dotnet",
		markers:   []string{"*.sln", "*.slnx", "*.csproj", "*.fsproj"},
		testFiles: []string{"*Test.cs", "*Tests.cs", "*Tests.fs"},
		toolchain: toolchain{program: "dotnet", caches: []string{"nuget"}, hosts: []string{"api.nuget.org"}, checks: []check{
			{name: "fmt", run: "dotnet format --verify-no-changes", ifCI: []string{"dotnet format"}, fix: "dotnet format"},
			{name: "test", run: "dotnet test", expect: expectDotnet},
		}},
		untested: "dotnet build",
		claims:   dotnetClaims,
		refine:   refineDotnet,
	}, {
		name:      "elixir",
		markers:   []string{"mix.exs"},
		testFiles: []string{"*_test.exs"},
		toolchain: toolchain{
			program: "mix", caches: []string{"hex"}, hosts: []string{"repo.hex.pm", "builds.hex.pm"},
			install:       "mix local.hex --force --if-missing && mix local.rebar --force --if-missing && mix deps.get",
			installInputs: []string{"mix.lock"},
			checks: []check{
				{name: "fmt", run: "mix format --check-formatted", ifCI: []string{"mix format"}, fix: "mix format"},
				{name: "test", run: "mix test", expect: expectElixir},
			},
		},
		untested:        "mix compile",
		claims:          manifestSays("mix.exs", "apps_path"),
		refine:          refineElixir,
		isSelfContained: elixirIsSelfContained,
	}, {
		name:    "zig",
		markers: []string{"build.zig"},
		toolchain: toolchain{program: "zig", caches: []string{"zig"}, checks: []check{
			{name: "fmt", run: "zig fmt --check .", ifCI: []string{"zig fmt"}, fix: "zig fmt ."},
			{name: "test", run: "zig build test --summary all", expect: expectZig},
		}},
		untested: "zig build",
		refine:   refineZig,
	}}
}

func scriptTests() []string {
	var patterns []string
	for _, extension := range []string{".js", ".ts", ".jsx", ".tsx", ".mjs", ".cjs", ".mts"} {
		patterns = append(patterns, "*.test"+extension, "*.spec"+extension, "*_test"+extension, "__tests__/*"+extension, "test/*"+extension)
	}
	return patterns
}

func jvmTests() []string {
	return []string{"*Test.java", "*Tests.java", "*IT.java", "Test*.java", "*Test.kt", "*Tests.kt", "*Spec.kt", "*Spec.groovy", "*Test.groovy", "*Spec.scala"}
}

func cTests() []string {
	var patterns []string
	for _, extension := range []string{".c", ".cc", ".cpp"} {
		patterns = append(patterns, "test*"+extension, "*test"+extension, "*tests"+extension)
	}
	return patterns
}

// otherManifests and otherTests are those of ecosystems that have no row. They are reported as not covered.
func otherManifests() []string {
	return []string{
		"Package.swift", "pubspec.yaml", "build.sbt", "*.cabal", "dune-project", "rebar.config", "deps.edn",
		"project.clj", "MODULE.bazel", "Project.toml", "*.rockspec", "*.nimble", "gleam.toml",
	}
}

func otherTests() []string {
	return []string{"*.bats", "*_test.sh", "test_*.sh", "test-*.sh", "*Tests.swift", "*_test.dart", "*_spec.lua", "*Spec.hs", "*_test.clj", "*_SUITE.erl", "t/*.t"}
}

func always(_, _ dir) bool { return true }

// manifestSays is for a workspace that takes in all below it, if its manifest has a word.
func manifestSays(manifest, word string) func(outer, inner dir) bool {
	return func(outer, _ dir) bool { return containsAny(outer.text(manifest), word) }
}
