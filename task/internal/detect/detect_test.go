package detect

import (
	"fmt"
	"testing"

	"github.com/taskr-dev/taskr/task/internal/settings"
)

func TestDetect(t *testing.T) {
	const scripts = `{"scripts": {"build": "b", "test": "t"}, "devDependencies": {"a": "1"}}`
	for want, files := range map[string]map[string]string{
		"[] []": {"Makefile": "test:=1\n", "package.json": "{"},
		"[go] [{vet go vet ./... } {test go test ./... }]":                                           {"go.mod": "", "Makefile": "test:\n"},
		"[npm] [{build npm run build } {test npm run test build}]":                                   {"package.json": "\ufeff" + scripts, "package-lock.json": ""},
		"[yarn] [{build yarn run build } {test yarn run test build}]":                                {"package.json": scripts, "yarn.lock": ""},
		"[pnpm cargo] [{build pnpm run build } {test pnpm run test build} {cargo-test cargo test }]": {"package.json": scripts, "pnpm-lock.yaml": "", "Cargo.toml": ""},
		"[uv] [{test uv run --frozen python3 -m pytest }]":                                           {"pyproject.toml": "pytest", "uv.lock": ""},
		"[pip] [{test ~/venv/bin/python3 -m unittest discover }]":                                    {"requirements.txt": "a"},
		"[maven] [{test ./mvnw -B test }]":                                                           {"pom.xml": "", "mvnw": ""},
		"[gradle] [{test gradle --no-daemon test }]":                                                 {"build.gradle.kts": ""},
		"[] [{lint make lint } {check make check }]":                                                 {"Makefile": "lint: a\r\ncheck:\r\n"},
		"[] [{test just test }]":                                                                     {"justfile": "test *args:\n"},
		"[] [{test task test }]":                                                                     {"Taskfile.yml": "tasks:\n  test:\n"},
	} {
		p := Detect(func(name string) (string, bool) { text, ok := files[name]; return text, ok })
		parsed, err := settings.ParseProject("f", p.Render("claude", []string{"a.test"}, []settings.Registry{{Kind: "npm", URL: "https://a.test", Scope: "@a"}}))
		if got := fmt.Sprint(p.Tools, p.Gates); got != want || err != nil || len(parsed.Gates) != len(p.Gates) {
			t.Errorf("got %s, want %s: %v", got, want, err)
		}
	}
}
