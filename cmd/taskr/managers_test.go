package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// Each of the manual's recipes runs with the real hook manager.
func TestHookManagers(t *testing.T) {
	managers := []struct{ program, files, install string }{
		{"husky", ".husky/", "husky"},
		{"lefthook", "lefthook.yml", "lefthook install"},
		{"pre-commit", ".pre-commit-config.yaml", "pre-commit install -t pre-commit -t pre-merge-commit -t pre-push"},
	}
	for _, manager := range managers {
		t.Run(manager.program, func(t *testing.T) {
			gittest.Need(t, manager.program)
			t.Parallel()
			r := newRepo(t, "full")
			writeRecipe(t, r, manager.files)
			r.Write("taskr.toml", "[gates.test]\nrun = 'test ! -e bad'\n")
			r.Commit()
			r.Sh(`
				git init -q --bare ../hub.git
				git remote add origin ../hub.git
				git push -qu origin main
				git remote set-head origin main
				git switch -qc fine; touch f; git add f; git commit -qm fine
				git switch -qc failing main; touch bad; git add bad; git commit -qm bad
				git switch -q main`)
			r.Sh(manager.install)

			// HEAD passes, and has nothing to push.
			wantGateToStop(r, "git push origin failing")
			wantGateToStop(r, "git push origin fine failing")
			r.Sh("git init -q --bare ../empty.git")
			wantGateToStop(r, "git push ../empty.git failing")

			// HEAD fails, and is not pushed.
			r.Sh(`
				git switch -q failing
				git push origin fine
				git push origin main
				git tag -am key key "$(echo key | git hash-object -w --stdin)"
				git push origin key
				git switch -q main`)

			wantGateToStop(r, "git merge --no-ff --no-edit failing")
			r.Sh("git merge --abort; touch bad; git add bad")
			wantGateToStop(r, "git commit -m bad")
			r.Sh("git rm -qf bad; touch g; git add g; touch bad; git commit -m 'only what is staged counts'")
		})
	}
}

// writeRecipe writes the manual's blocks that begin with the name of a file, if that starts with prefix.
func writeRecipe(t *testing.T, r *gittest.Repo, prefix string) {
	clone := r.At("../taskr")
	clone.Write(".pre-commit-hooks.yaml", readPage(t, filepath.Join(moduleRoot, ".pre-commit-hooks.yaml")))
	clone.Sh("git init -q")
	clone.Commit()

	namedBlock := regexp.MustCompile("(?s)```(?:shell|yaml)\n# (\\S+)\n(.*?)```")
	for _, block := range namedBlock.FindAllStringSubmatch(readPage(t, filepath.Join(docsDir, "pre-merge.md")), -1) {
		if file := block[1]; strings.HasPrefix(file, prefix) {
			r.Write(file, strings.ReplaceAll(block[2], "/path/to/your/clone/of/taskr", clone.Dir))
		}
	}
}

func wantGateToStop(r *gittest.Repo, script string) {
	r.Helper()
	output, err := r.Command(script).CombinedOutput()
	if err == nil || !regexp.MustCompile(`test +failed`).Match(output) {
		r.Fatalf("%s was not stopped by the gate: %v\n%s", script, err, output)
	}
}
