package main

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// A warmProject is a public project, with what somebody does there for a one-line edit.
type warmProject struct {
	name, variable string
	// sandbox holds the keys of [sandbox], and inputs those of the install.
	sandbox, inputs string
	// build may be empty. The test builds what the edit has changed.
	install, build, test string
	// edit gets a number as $1.
	edit string
}

func warmProjects() []warmProject {
	return []warmProject{{
		name: "pnpm", variable: "TASKR_BENCH_VUE",
		sandbox: "caches = ['pnpm']\nnetwork = ['registry.npmjs.org']",
		inputs:  "'**/package.json', 'pnpm-lock.yaml', 'pnpm-workspace.yaml'",
		install: "pnpm install --frozen-lockfile --prefer-offline --ignore-scripts",
		test:    "node_modules/.bin/vitest run --project unit packages/shared/__tests__/escapeHtml",
		edit:    "echo // $1 >>packages/shared/src/escapeHtml.ts",
	}, {
		name: "cargo", variable: "TASKR_BENCH_HYPERFINE",
		sandbox: "caches = ['cargo']\nnetwork = ['index.crates.io', 'static.crates.io']",
		inputs:  "'Cargo.toml', 'Cargo.lock'",
		install: "cargo fetch --locked",
		build:   "cargo test --bins --no-run",
		test:    "cargo test --bins",
		edit:    "echo // $1 >>src/main.rs",
	}, {
		name: "uv", variable: "TASKR_BENCH_FLASK",
		sandbox: "caches = ['uv']\nnetwork = ['pypi.org', 'files.pythonhosted.org']",
		inputs:  "'pyproject.toml', 'uv.lock', 'README.md'",
		install: "uv sync --frozen --group tests",
		build:   ".venv/bin/pytest -q --collect-only tests/test_config.py",
		test:    ".venv/bin/pytest -q tests/test_config.py",
		edit:    "echo EDIT = $1 >>src/flask/config.py",
	}}
}

func (p warmProject) settings() string {
	text := fmt.Sprintf("[sandbox]\n%s\nenv = ['SSL_CERT_FILE', 'NODE_EXTRA_CA_CERTS']\n", p.sandbox)
	text += fmt.Sprintf("[gates.test]\nrun = '%s'\n[setup]\nrun = '%s'\ninputs = [%s]\nshare = true\n", p.test, p.install, p.inputs)
	if p.build != "" {
		text += fmt.Sprintf("warm = '%s'\n", p.build)
	}
	return text
}

// BenchmarkWarmStart goes from nothing to the verdict on a one-line edit. The
// user's own checkout is installed and built, so every side finds the downloads in its cache.
func BenchmarkWarmStart(b *testing.B) {
	for _, p := range warmProjects() {
		b.Run(p.name, func(b *testing.B) {
			all := newProjects(b, p.variable)[:1] // an earlier taskr may not know these settings
			for _, name := range []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"} {
				if value := os.Getenv(name); value != "" {
					all[0].Env = append(all[0].Env, name+"="+value)
				}
			}
			all.write("taskr.toml", p.settings())
			all.sh("git add -A; git commit -qm taskr; taskr trust; " + p.install + "; " + p.test)

			// The side before has left files to write out, which would slow this one down.
			const settle = "sync"
			sides := []side{
				{name: "taskr", before: settle, script: "taskr start t$1 -- sh -c '" + p.edit + "' sh $1"},
				{name: "worktree", before: settle, script: "git worktree add -q ../w$1; cd ../w$1; " + p.install + "; " + p.edit + "; " + p.test},
			}
			if _, err := exec.LookPath("wt"); err == nil {
				const create = `WORKTRUNK_WORKTREE_PATH=../k$1 wt switch --create k$1; cd ../k$1; wt step copy-ignored; `
				sides = append(sides, side{name: "worktrunk", before: settle, script: create + p.edit + "; " + p.test})
			}
			compare(b, all, sides...)
			reportDiskOfOneMore(b, all[0], sides[0])
		})
	}
}

// reportDiskOfOneMore reports the size of a task's and of a worktree's files, with hard links counted
// as copies. Only the file system knows what reflinks save, so "task-used-MiB" is for one that nothing else writes.
func reportDiskOfOneMore(b *testing.B, in build, task side) {
	const used = `sync; df --output=used . | tail -1 | tr -d ' '`
	before := in.number(used)
	in.Sh(task.script, "0")
	b.ReportMetric((in.number(used)-before)/1024, "task-used-MiB")
	b.ReportMetric(in.number(`du -skl "$(taskr path t0)/.." | cut -f1`)/1024, "task-MiB")
	b.ReportMetric(in.number(`du -skl ../w1 | cut -f1`)/1024, "worktree-MiB")
}
