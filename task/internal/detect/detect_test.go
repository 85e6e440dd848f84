package detect

import (
	"slices"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/task/internal/settings"
)

// files are a project's, by name.
type files map[string]string

func (f files) read(name string) (string, bool) {
	text, exists := f[name]
	return text, exists
}

func TestDetect(t *testing.T) {
	const scripts = `{"scripts": {"build": "b", "test": "t"}, "devDependencies": {"a": "1"}}`
	tests := []struct {
		name  string
		files files
		tools string
		setup string
		gates []Gate
	}{{
		name:  "neither an assignment nor broken JSON is a check",
		files: files{"Makefile": "test:=1\n", "package.json": "{"},
	}, {
		name:  "go comes before make",
		files: files{"go.mod": "", "Makefile": "test:\n"},
		tools: "go",
		gates: []Gate{{"vet", "go vet ./...", ""}, {"test", "go test ./...", ""}},
	}, {
		name:  "npm, with a byte-order mark",
		files: files{"package.json": "\ufeff" + scripts, "package-lock.json": ""},
		tools: "npm",
		setup: "npm ci --prefer-offline --no-audit --no-fund",
		gates: []Gate{{"build", "npm run build", ""}, {"test", "npm run test", "build"}},
	}, {
		name:  "yarn",
		files: files{"package.json": scripts, "yarn.lock": ""},
		tools: "yarn",
		setup: "yarn install --frozen-lockfile --prefer-offline",
		gates: []Gate{{"build", "yarn run build", ""}, {"test", "yarn run test", "build"}},
	}, {
		name:  "pnpm beside cargo",
		files: files{"package.json": scripts, "pnpm-lock.yaml": "", "Cargo.toml": ""},
		tools: "pnpm cargo",
		setup: "pnpm install --frozen-lockfile --prefer-offline --config.confirmModulesPurge=false",
		gates: []Gate{{"build", "pnpm run build", ""}, {"test", "pnpm run test", "build"}, {"cargo-test", "cargo test", ""}},
	}, {
		name:  "uv",
		files: files{"pyproject.toml": "pytest", "uv.lock": ""},
		tools: "uv",
		setup: "uv sync --frozen",
		gates: []Gate{{"test", "uv run --frozen python3 -m pytest", ""}},
	}, {
		name:  "pip with unittest",
		files: files{"requirements.txt": "a"},
		tools: "pip",
		setup: "python3 -m venv --system-site-packages ~/venv && ~/venv/bin/pip install -q -r requirements.txt",
		gates: []Gate{{"test", "~/venv/bin/python3 -m unittest discover", ""}},
	}, {
		name:  "pip installs the project and pytest",
		files: files{"pyproject.toml": "dependencies = ['a']", "conftest.py": ""},
		tools: "pip",
		setup: "python3 -m venv --system-site-packages ~/venv && ~/venv/bin/pip install -q -e . pytest",
		gates: []Gate{{"test", "~/venv/bin/python3 -m pytest", ""}},
	}, {
		name:  "the user's own pytest",
		files: files{"pytest.ini": ""},
		tools: "pip",
		gates: []Gate{{"test", "if python3 -c 'import pytest' 2>/dev/null; then python3 -m pytest; else PYTHONPATH=. pytest; fi", ""}},
	}, {
		name:  "unittest with no dependencies",
		files: files{"setup.py": ""},
		tools: "pip",
		gates: []Gate{{"test", "python3 -m unittest discover", ""}},
	}, {
		name:  "maven's wrapper",
		files: files{"pom.xml": "", "mvnw": ""},
		tools: "maven",
		gates: []Gate{{"test", "./mvnw -B test", ""}},
	}, {
		name:  "gradle",
		files: files{"build.gradle.kts": ""},
		tools: "gradle",
		gates: []Gate{{"test", "gradle --no-daemon test", ""}},
	}, {
		name:  "make, with CRLF",
		files: files{"Makefile": "lint: a\r\ncheck:\r\n"},
		gates: []Gate{{"lint", "make lint", ""}, {"check", "make check", ""}},
	}, {
		name:  "just",
		files: files{"justfile": "test *args:\n"},
		gates: []Gate{{"test", "just test", ""}},
	}, {
		name:  "task",
		files: files{"Taskfile.yml": "tasks:\n  test:\n"},
		gates: []Gate{{"test", "task test", ""}},
	}}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			p := Detect(test.files.read)
			if tools := strings.Join(p.Tools, " "); tools != test.tools {
				t.Errorf("tools: got %q, want %q", tools, test.tools)
			}
			if setup := strings.Join(p.Setup, " && "); setup != test.setup {
				t.Errorf("setup: got %q, want %q", setup, test.setup)
			}
			if !slices.Equal(p.Gates, test.gates) {
				t.Errorf("gates: got %q, want %q", p.Gates, test.gates)
			}

			registries := []settings.Registry{{Kind: "npm", URL: "https://a.test", Scope: "@a"}}
			rendered := p.Render("claude", []string{"a.test"}, registries)
			parsed, err := settings.ParseProject("taskr.toml", rendered)
			if err != nil || len(parsed.Gates) != len(p.Gates) {
				t.Errorf("the settings do not read back: %v\n%s", err, rendered)
			}
		})
	}
}
