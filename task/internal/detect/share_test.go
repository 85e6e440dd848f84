package detect

import (
	"maps"
	"slices"
	"testing"
)

func TestOnlySelfContainedInstallsAreShared(t *testing.T) {
	manifest := func(scripts, version string) string {
		return `{"workspaces": ["packages/*"], "scripts": {"test": "jest"` + scripts + `}, "dependencies": {"a": "` + version + `"}}`
	}
	node := files{"package.json": manifest("", "1"), "package-lock.json": "{}", ".gitignore": "node_modules", "a.test.js": ""}
	const pyproject = "[project]\nname = 'a'\nreadme = 'README.md'\ndependencies = ['b']\n"
	python := files{"pyproject.toml": pyproject, "README.md": "", "tests/test_a.py": "def test(): pass"}
	ruby := files{"Gemfile": "gem 'rake'", "test/a_test.rb": ""}

	for name, c := range map[string]struct {
		project, changes files
		isShared         bool
	}{
		"npm":                     {node, nil, true},
		"git hooks":               {node, files{"package.json": manifest(`, "prepare": "husky"`, "1")}, true},
		"a fixture's script":      {node, files{"fixtures/package.json": `{"scripts": {"prepare": "tsc"}}`}, true},
		"a build in prepare":      {node, files{"package.json": manifest(`, "prepare": "husky && tsc"`, "1")}, false},
		"a member's postinstall":  {node, files{"packages/m/package.json": `{"scripts": {"postinstall": "prisma generate"}}`}, false},
		"a file dependency":       {node, files{"package.json": manifest("", "file:vendor/a.tgz")}, false},
		"a path dependency":       {node, files{"package.json": manifest("", "./vendor/a")}, false},
		"a native addon":          {node, files{"binding.gyp": ""}, false},
		"pnpm's hooks":            {node, files{".pnpmfile.cjs": ""}, false},
		"output that is unlisted": {node, files{".gitignore": ""}, false},
		"pip":                     {python, nil, true},
		"uv":                      {python, files{"uv.lock": `source = { editable = "." }`}, true},
		"a copied directory":      {python, files{"uv.lock": `source = { directory = "lib" }`}, false},
		"setup.py":                {python, files{"setup.py": ""}, false},
		"a dynamic version":       {python, files{"pyproject.toml": pyproject + "dynamic = ['version']"}, false},
		"nested requirements":     {python, files{"requirements.txt": "-r other.txt"}, false},
		"poetry":                  {python, files{"poetry.lock": ""}, false},
		"bundler":                 {ruby, nil, true},
		"a gemspec":               {ruby, files{"Gemfile": "gemspec"}, false},
	} {
		project := maps.Clone(c.project)
		maps.Copy(project, c.changes)
		setup := project.detect(Options{}).Steps[0]
		if !setup.isSetup || setup.Share != c.isShared {
			t.Errorf("%s: the first step is %+v", name, setup)
		}
	}
	if inputs := python.detect(Options{}).Steps[0].Inputs; !slices.Contains(inputs, "README.md") {
		t.Errorf("the readme that the install reads is not among %q", inputs)
	}
}
