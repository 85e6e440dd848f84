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

// lfsPush is the command of git-lfs's pre-push hook.
const lfsPush = `git lfs pre-push "$@"`

// lfsStep does the work of git-lfs's pre-push hook, which git-lfs cannot install
// while taskr's is there. It decides when it runs, since LFS may come later.
const lfsStep = `if [ -d "$(git rev-parse --git-common-dir)/lfs" ] || git config lfs.storage >/dev/null; then
	! git config --get-regexp '^filter\.lfs\.' >/dev/null || ` + lfsPush + `
fi
`

// script runs program or, if that has moved, the taskr on PATH.
func script(program, hook string) string {
	quoted := "'" + strings.ReplaceAll(program, "'", `'\''`) + "'"
	text := header +
		"taskr=" + quoted + "\n" +
		`[ -x "$taskr" ] || taskr=taskr` + "\n"
	call := `"$taskr" hook run ` + hook + ` "$@"`
	if hook == PrePush {
		return text + call + " || exit\n" + lfsStep
	}
	return text + "exec " + call + "\n"
}

func isOurs(path string) bool {
	data, err := os.ReadFile(path)
	return err == nil && strings.HasPrefix(string(data), header)
}

// isLFSHook reports whether a script is git-lfs's pre-push hook, with nothing added.
func isLFSHook(path string) bool {
	data, err := os.ReadFile(path)
	if err != nil {
		return false
	}
	commands := slices.DeleteFunc(commandsOf(string(data)), func(line string) bool {
		return strings.HasPrefix(line, "command -v git-lfs ") && strings.HasSuffix(line, "exit 2; }")
	})
	return slices.Equal(commands, []string{lfsPush})
}

// SkipsLFS reports whether the repository uses LFS, and its pre-push hook is an
// earlier taskr's, which uploads nothing and keeps git-lfs from installing its own.
func SkipsLFS(repo *gitsafe.Repo) bool {
	dir, _ := repo.HooksDir()
	data, err := os.ReadFile(filepath.Join(dir, PrePush))
	text := string(data)
	return err == nil && strings.HasPrefix(text, header) && !strings.Contains(text, lfsPush) && usesLFS(repo)
}

func ownHooksDir(repo *gitsafe.Repo) string { return filepath.Join(repo.CommonDir, "hooks") }

// Install makes git run program for the named hooks, and returns the files
// written. It takes over the work of git-lfs's pre-push hook. It leaves any other
// tool's hooks alone, and then returns an error whose hint has the lines to add to them.
func Install(repo *gitsafe.Repo, program string, hooks []string) (written []string, err error) {
	dir, _ := repo.HooksDir()
	isManaged := statedir.ResolveLinks(dir) != statedir.ResolveLinks(ownHooksDir(repo))
	var linesToAdd strings.Builder
	for _, hook := range hooks {
		path := filepath.Join(dir, hook)
		isReplaceable := !statedir.Exists(path) || isOurs(path) || isLFSHook(path)
		if isManaged || !isReplaceable {
			fmt.Fprintf(&linesToAdd, "\n  %s: taskr hook run %[1]s \"$@\" || exit", hook)
			continue
		}
		if err := writeHook(repo, path, script(program, hook)); err != nil {
			return written, fmt.Errorf("install %s: %w", hook, err)
		}
		written = append(written, path)
	}
	if linesToAdd.Len() > 0 {
		text := "the hooks in " + dir + " belong to another tool, and are left as they are"
		return written, problem.Refusal(text, "add these lines to them, before their other commands:"+linesToAdd.String())
	}
	return written, nil
}

// writeHook replaces a script in one step.
func writeHook(repo *gitsafe.Repo, path, text string) error {
	draft, err := repo.CreateTemp(filepath.Dir(path), ".draft-", 0o755)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if _, err := draft.WriteString(text); err != nil {
		return err
	}
	if err := draft.Close(); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// Uninstall removes the scripts that Install wrote, and returns their paths. A
// repository that uses git-lfs gets its pre-push hook back.
func Uninstall(repo *gitsafe.Repo) (removed []string, err error) {
	for _, hook := range All() {
		path := filepath.Join(ownHooksDir(repo), hook)
		if !isOurs(path) {
			continue
		}
		if hook == PrePush && usesLFS(repo) {
			err = writeHook(repo, path, "#!/bin/sh\n"+lfsPush+"\n") // a form that git-lfs knows as its own
		} else {
			err = os.Remove(path)
		}
		if err != nil {
			return removed, fmt.Errorf("uninstall %s: %w", hook, err)
		}
		removed = append(removed, path)
	}
	return removed, nil
}
