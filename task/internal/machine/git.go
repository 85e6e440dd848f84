// Package machine finds what on this machine would keep taskr from working.
package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/worktree"
)

// GitVersion has the shell on PATH run git, confined as a gate is. It returns "" if there is no git that works.
func GitVersion(ctx context.Context, policy *confine.Policy) (string, error) {
	dir, err := os.MkdirTemp("/tmp", "taskr-doctor-")
	if err != nil {
		return "", fmt.Errorf("create a directory to try git in: %w", err)
	}
	defer worktree.RemoveAll(dir) //nolint:errcheck // it holds nothing of worth
	box, err := policy.Sandbox(confine.Layout{Dir: dir, Home: dir, State: dir})
	if err != nil {
		return "", err
	}
	var output, complaint strings.Builder
	command := confine.Command{Args: []string{"sh", "-c", "git --version || true"}, Stdout: &output, Stderr: &complaint, Timeout: time.Minute}
	result, err := box.Run(ctx, command)
	if _, didNotStart := errors.AsType[*confine.ProgramError](err); didNotStart {
		return "", &confine.SetupError{Cause: err.Error(), Remedy: "put the directory of sh, such as /usr/bin, on PATH"}
	}
	if err != nil {
		return "", err
	}
	if result.ExitCode != 0 {
		cause := fmt.Sprintf("the sh on PATH ended with status %d in the sandbox: %q", result.ExitCode, complaint.String())
		return "", &confine.SetupError{Cause: cause, Remedy: "grant what it lacks with `taskr allow --read DIR`, or put /usr/bin first on PATH"}
	}
	var version string
	_, _ = fmt.Sscanf(output.String(), "git version %s", &version) // any other answer is none
	return version, nil
}

// GitProblems judges a version from [GitVersion].
func GitProblems(version string) []string {
	if version == "" {
		return []string{"no git on PATH runs in the sandbox, so diff, sync and merge will fail; install git 2.38 or later"}
	}
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor) // what cannot be read counts as old
	if slices.Compare([]int{major, minor}, []int{2, 38}) < 0 {
		return []string{"git " + version + " is too old for sync and merge; put git 2.38 or later first on PATH"}
	}
	return nil
}
