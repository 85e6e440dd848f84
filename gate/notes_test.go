package gate

import (
	"slices"
	"testing"
)

func wantNote(t *testing.T, note string, scripts map[string]bool) {
	t.Helper()
	for script, want := range scripts {
		notes := Gate{Run: []string{"sh", "-c", script}}.notes()
		if got := slices.Contains(notes, note); got != want {
			t.Errorf("%q has the notes %q", script, notes)
		}
	}
}

func TestTheNoteOnSeveralLines(t *testing.T) {
	wantNote(t, multilineNote, map[string]bool{
		"lint\ntest":                     true,
		"lint # it's first\ntest 'a'":    true,
		"# set -e\nlint\ntest":           true,
		"set -u\nlint\ntest":             true,
		"set -o pipefail\nlint\ntest":    true,
		"set +o errexit\nlint\ntest":     true,
		"cat <<END\ntext\nEND\ntest":     true,
		"echo set -e\ntest":              true,
		"\n  test\n\n":                   false,
		"# why\ntest":                    false,
		"set -e\nlint\ntest":             false,
		"set -u -xe; lint\ntest":         false,
		"set -o errexit\nlint\ntest":     false,
		"lint &&\n  test |\n  tee log":   false,
		"test \\\n  --all":               false,
		"python -c 'a\nb' \"c\nd\"":      false,
		"python <<'END'\nit's\nb\nEND\n": false,
		"test \\":                        false,
	})
}

func TestTheNoteOnStagedChanges(t *testing.T) {
	wantNote(t, stagedNote, map[string]bool{
		"gitleaks git --staged":                 true,
		"npx lint-staged@15":                    true,
		"node_modules/.bin/lint-staged":         true,
		"lint $(git diff --name-only --cached)": true,
		"git diff-index --cached HEAD":          true,
		"pre-commit run":                        true,
		"pre-commit run --all-files":            false,
		"lint-staged --diff=main":               false,
		`git diff --cached "$TASKR_BASE"`:       false,
		"git ls-files --cached | diff - list":   false,
		"test # not --staged":                   false,
	})
	list := Gate{Run: []string{"gitleaks", "git", "--staged"}}
	if notes := list.notes(); !slices.Equal(notes, []string{stagedNote}) {
		t.Errorf("a list has the notes %q", notes)
	}
	list.Staged = true
	if notes := list.notes(); len(notes) > 0 {
		t.Errorf("a staged gate has the notes %q", notes)
	}
}
