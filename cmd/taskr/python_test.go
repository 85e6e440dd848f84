package main

import (
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// With pyenv or pipx, the pytest on PATH need not belong to the first python3.
// The detected gate still runs it, and it still imports the project's modules.
func TestPytestOfAnotherPython(t *testing.T) {
	gittest.Need(t, "python3", "pytest")
	r := newRepo(t, "full")
	if output, err := r.Command("python3 -m venv --without-pip ../bare-python").CombinedOutput(); err != nil {
		gittest.Lacks(t, "Python's venv module: "+string(output))
	}
	r = withFirstOnPath(r, r.At("../bare-python/bin").Dir)
	r.Sh("! python3 -c 'import pytest'")

	r.Write("pytest.ini", "")
	r.Write("answer.py", "ANSWER: int = 42\n")
	r.Write("tests/test_answer.py", "from answer import ANSWER\n\n\ndef test_answer() -> None:\n    assert ANSWER == 42\n")
	r.Commit()
	if output := r.Sh("taskr init; taskr gate -v 2>&1"); !strings.Contains(output, "1 passed") {
		t.Errorf("the test did not run:\n%s", output)
	}

	r.Write("answer.py", "ANSWER: int = 0\n")
	if output := r.Sh("! taskr gate --no-base -v 2>&1"); !strings.Contains(output, "1 failed") {
		t.Errorf("the test did not fail:\n%s", output)
	}
}
