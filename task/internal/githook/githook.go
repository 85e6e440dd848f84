// Package githook installs the scripts by which the user's git asks taskr for a
// verdict, and reads what git tells them.
package githook

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// The hooks that taskr can serve.
const (
	PreCommit      = "pre-commit"
	PreMergeCommit = "pre-merge-commit"
	PrePush        = "pre-push"
)

// All lists the hooks.
func All() []string { return []string{PreCommit, PreMergeCommit, PrePush} }

// Check fails for a name that is not among the hooks.
func Check(names ...string) error {
	for _, name := range names {
		if !slices.Contains(All(), name) {
			return problem.Usage(fmt.Sprintf("unknown hook %q", name), "use "+strings.Join(All(), ", "))
		}
	}
	return nil
}

// header begins each script, and is how taskr knows its own.
const header = "#!/bin/sh\n# Written by `taskr hook install`.\n"

// script runs program or, if that has moved, the taskr on PATH.
func script(program, hook string) string {
	quoted := "'" + strings.ReplaceAll(program, "'", `'\''`) + "'"
	return header +
		"taskr=" + quoted + "\n" +
		`[ -x "$taskr" ] || taskr=taskr` + "\n" +
		`exec "$taskr" hook run ` + hook + ` "$@"` + "\n"
}

func isOurs(path string) bool {
	data, err := os.ReadFile(path)
	return err == nil && strings.HasPrefix(string(data), header)
}

// Install makes git run program for the named hooks, and returns the files
// written. It leaves another tool's hooks alone, and then returns an error whose
// hint has the lines to add to them.
func Install(repo *gitsafe.Repo, program string, hooks []string) (written []string, err error) {
	dir, managed := repo.HooksDir()
	var linesToAdd strings.Builder
	for _, hook := range hooks {
		path := filepath.Join(dir, hook)
		isForeign := statedir.Exists(path) && !isOurs(path)
		if managed || isForeign {
			fmt.Fprintf(&linesToAdd, "\n  %s: taskr hook run %[1]s \"$@\" || exit", hook)
			continue
		}
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return written, fmt.Errorf("install %s: %w", hook, err)
		}
		if err := statedir.WriteFile(path, []byte(script(program, hook)), 0o755); err != nil {
			return written, err
		}
		written = append(written, path)
	}
	if linesToAdd.Len() > 0 {
		text := "the hooks in " + dir + " belong to another tool, and are left as they are"
		return written, problem.Refusal(text, "add these lines to them:"+linesToAdd.String())
	}
	return written, nil
}

// Uninstall removes the scripts that Install wrote, and returns their paths.
func Uninstall(repo *gitsafe.Repo) (removed []string, err error) {
	for _, hook := range All() {
		path := filepath.Join(repo.CommonDir, "hooks", hook)
		if !isOurs(path) {
			continue
		}
		if err := os.Remove(path); err != nil {
			return removed, fmt.Errorf("uninstall %s: %w", hook, err)
		}
		removed = append(removed, path)
	}
	return removed, nil
}
