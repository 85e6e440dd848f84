package task

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gate"
)

// Hooks lists the git hooks that taskr can serve.
func Hooks() []string { return []string{"pre-commit", "pre-merge-commit", "pre-push"} }

const hookHead = "#!/bin/sh\n# Written by `taskr hook install`.\n"

func checkHooks(names []string) error {
	for _, name := range names {
		if !slices.Contains(Hooks(), name) {
			return usage(fmt.Sprintf("unknown hook %q", name), "use "+strings.Join(Hooks(), ", "))
		}
	}
	return nil
}

func ownHook(path string) bool {
	data, _ := os.ReadFile(path)
	return strings.HasPrefix(string(data), hookHead)
}

// InstallHooks makes git run program for the named hooks, or for all, and
// returns the files written. It leaves another tool's hooks alone, and then
// returns an error whose hint has the lines to add to them.
func (p *Project) InstallHooks(program string, names []string) (written []string, err error) {
	if err := checkHooks(names); err != nil {
		return nil, err
	}
	if len(names) == 0 {
		names = Hooks()
	}
	dir, managed := p.repo.HooksDir()
	lines := ""
	for _, name := range names {
		path := filepath.Join(dir, name)
		if managed || exists(path) && !ownHook(path) {
			lines += "\n  " + name + ": taskr hook run " + name + ` "$@" || exit`
			continue
		}
		script := hookHead + "taskr='" + strings.ReplaceAll(program, "'", `'\''`) + "'\n[ -x \"$taskr\" ] || taskr=taskr\nexec \"$taskr\" hook run " + name + " \"$@\"\n"
		if err := errors.Join(os.MkdirAll(dir, 0o777), replaceFile(path, []byte(script), 0o755)); err != nil {
			return written, err
		}
		written = append(written, path)
	}
	if lines != "" {
		return written, refusal("the hooks in "+dir+" belong to another tool, and are left as they are", "add these lines to them:"+lines)
	}
	return written, nil
}

// UninstallHooks removes the hooks that InstallHooks wrote, and returns their paths.
func (p *Project) UninstallHooks() (removed []string, err error) {
	for _, name := range Hooks() {
		if path := filepath.Join(p.repo.CommonDir, "hooks", name); ownHook(path) {
			removed, err = append(removed, path), errors.Join(err, os.Remove(path))
		}
	}
	return removed, err
}

// RunHook checks exactly what git is about to commit, merge or push. Input is the hook's.
func (p *Project) RunHook(ctx context.Context, name string, input io.Reader) ([]gate.Verdict, error) {
	if err := checkHooks([]string{name}); err != nil {
		return nil, err
	}
	targets := []GateOptions{{Staged: true, Occasion: gate.OnCommit}}
	switch name {
	case "pre-merge-commit":
		// git has not written MERGE_HEAD yet.
		targets[0].Occasion, targets[0].merging = gate.OnMerge, true
	case "pre-push":
		targets = p.pushed(input)
	}
	verdicts := []gate.Verdict{}
	for _, target := range targets {
		v, err := p.Gate(ctx, target)
		if err != nil {
			return verdicts, err
		}
		verdicts = append(verdicts, v)
	}
	return verdicts, nil
}

// pushed reads git's lines of local ref, local commit, remote ref and remote commit.
func (p *Project) pushed(input io.Reader) (targets []GateOptions) {
	head, _ := p.repo.Ref("HEAD")
	add := func(commit string) {
		if strings.Trim(commit, "0") != "" && !slices.ContainsFunc(targets, func(o GateOptions) bool { return o.Rev == commit }) {
			targets = append(targets, GateOptions{Rev: commit, Occasion: gate.OnPush, ownRevision: commit == head.String()})
		}
	}
	told := false
	for lines := bufio.NewScanner(input); lines.Scan(); {
		if fields := strings.Fields(lines.Text()); len(fields) == 4 {
			if told = true; !strings.HasPrefix(fields[2], "refs/notes/") {
				add(fields[1])
			}
		}
	}
	if !told { // a hook manager has kept the lines to itself
		add(cmp.Or(p.env["PRE_COMMIT_TO_REF"], head.String()))
	}
	return targets
}
