package task

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree"
)

// visibleRefs are the refs that git in a sandbox gets copies of.
func visibleRefs(repo *gitsafe.Repo, branch string) (map[string]gitsafe.Hash, error) {
	refs, err := repo.Refs("refs/tags/")
	if err != nil {
		return nil, err
	}
	remotes, err := repo.Refs("refs/remotes/")
	maps.Copy(refs, remotes)
	if tip, _ := repo.Ref(branch); !tip.IsZero() {
		refs[branch] = tip
	}
	return refs, err
}

func withAccess(l confine.Layout, a worktree.Access) confine.Layout {
	l.Write, l.Read = append(l.Write, a.Write...), append(l.Read, a.Read...)
	for target, source := range a.Pointers {
		l.Pins = append(l.Pins, confine.Pin{Source: source, Target: target})
	}
	return l
}

// inside calls use while the worktree is armed for confined runs, and settles
// the task afterwards, whatever happened.
func (t *handle) inside(c *config, use func(confine.Layout) error) error {
	layout, err := t.layout(c, t.path, t.path+"/work")
	if err != nil {
		return err
	}
	var leave func()
	err = t.locked(func() error {
		access, err := t.arm(c)
		if err == nil {
			layout = withAccess(layout, access)
			leave, err = t.locks.Share("users " + t.Name)
		}
		return err
	})
	if err != nil {
		return err
	}
	layout.Env = append(layout.Env, "TASKR_TASK="+t.Name, fmt.Sprint("TASKR_ATTEMPT=", t.Attempts+1))
	err = use(layout)
	leave()
	return errors.Join(err, t.refresh())
}

func (t *handle) arm(c *config) (worktree.Access, error) {
	isolation := c.policy.Isolation()
	if t.busy() {
		if other, _ := os.ReadFile(t.armed()); string(other) != string(isolation) {
			return worktree.Access{}, refusal("task "+t.Name+" is running under isolation "+string(other), "give --isolation "+string(other)+", or wait for it")
		}
		return t.worktree().Arm(isolation == confine.Landlock)
	}
	// Files past a limit must not lock out the run that is to remove them.
	if err := t.settle(); is[*worktree.Error](err) {
		t.say(err.Error())
	} else if err != nil {
		return worktree.Access{}, err
	}
	if err := errors.Join(t.copyIn(c), t.agree()); err != nil {
		return worktree.Access{}, err
	}
	if err := os.WriteFile(t.armed(), []byte(isolation), 0o600); err != nil {
		return worktree.Access{}, err
	}
	return t.worktree().Arm(isolation == confine.Landlock)
}

// agree shows the branch's tip to git in the sandbox, unless that is in the middle of something.
func (t *handle) agree() error {
	if operation := t.unfinished(); operation != "" {
		if unseen, _ := t.store.Between(t.Head, t.Private); slices.ContainsFunc(unseen, func(h gitsafe.Hash) bool { return h != t.Draft }) {
			t.say(fmt.Sprintf("the unfinished git %s in the sandbox does not know your commits up to %.12s; an abort undoes their changes", operation, t.Head))
		}
		return nil
	}
	if exists(t.armed()) || t.Private == t.Head && gitsafe.PrivateAt(t.worktree().GitDir(), t.branch(), t.Head) && t.targetIsCurrent() {
		return nil
	}
	refs, err := visibleRefs(t.repo, t.Target)
	if err == nil {
		err = t.worktree().WritePrivate(gitsafe.Private{Head: t.Head, Branch: t.branch(), Refs: refs})
	}
	if err != nil {
		return err
	}
	t.Private = t.Head
	return t.save()
}

func (t *handle) targetIsCurrent() bool {
	tip, _ := t.repo.Ref(t.Target)
	return tip.IsZero() || gitsafe.PrivateHas(t.worktree().GitDir(), t.Target, tip)
}

// copyIn brings each file once, so that a task's edits to it stay.
func (t *handle) copyIn(c *config) error {
	for _, file := range c.copies {
		if slices.Contains(t.Copied, file.path) {
			continue
		}
		if err := file.put(t.worktree(), in(t.store, t.Tree)); err != nil {
			return err
		}
		t.Copied = append(t.Copied, file.path)
		if err := t.save(); err != nil {
			return err
		}
	}
	return nil
}

// setUp installs the worktree's dependencies: once, and again when setup or its inputs change.
func (t *handle) setUp(ctx context.Context, c *config, layout confine.Layout) (*gate.Result, error) {
	setup := c.SetupGate
	if len(setup.Run) == 0 {
		return nil, nil
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %s", setup.Run, c.policy.Isolation())
	if len(setup.Inputs) > 0 {
		files, err := t.store.Files(t.Tree)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if setup.Reads(file.Name) {
				fmt.Fprintln(sum, file)
			}
		}
	}
	key := fmt.Sprintf("%x", sum.Sum(nil))
	release, err := t.locks.Wait(ctx, "setup "+t.Name)
	if err != nil {
		return nil, err
	}
	defer release()
	if current, err := t.read(t.Name); err != nil || current.SetupKey == key {
		return nil, err
	}
	t.phase("setup")
	result := &gate.Result{Name: gate.SetupName, Status: gate.Failed, Log: t.path + "/logs/setup.log"}
	log, err := gate.CreateLog(result.Log, t.user.Limits.Log, [2]string{})
	if err != nil {
		return nil, err
	}
	outcome, err := runExplained(ctx, c, layout, confine.Command{
		Args: setup.Run, Env: []string{"TASKR_PHASE=setup"}, Stdout: log, Stderr: log, Timeout: cmp.Or(setup.Timeout, 30*time.Minute),
	}, log, result.Log)
	if err != nil || outcome.ExitCode != 0 {
		result.ExitCode, result.Denials, result.DurationMS = outcome.ExitCode, outcome.Denials, outcome.Duration.Milliseconds()
		return result, err
	}
	return nil, t.update(func() error { t.SetupKey = key; return nil })
}

// runExplained runs a command that writes to a log, and closes that. If the
// command fails, the denials include the paths that the log complains of.
func runExplained(ctx context.Context, c *config, layout confine.Layout, command confine.Command, log io.Closer, path string) (confine.Result, error) {
	var result confine.Result
	box, err := c.policy.Sandbox(layout)
	if err == nil {
		result, err = box.Run(ctx, command)
	}
	if err = errors.Join(err, log.Close()); err == nil && result.ExitCode != 0 {
		result.Denials = append(result.Denials, box.Explain(gate.Tail(path, 64<<10))...)
	}
	return result, err
}
