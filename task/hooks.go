package task

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/gatedir"
	"github.com/taskr-dev/taskr/task/internal/githook"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/settings"
)

// Hooks lists the git hooks that taskr can serve.
func Hooks() []string { return githook.All() }

// InstallHooks makes git run program for the named hooks, or for all, and
// returns the files written. It takes over the work of git-lfs's pre-push hook.
// It leaves any other tool's hooks alone, and then returns an error whose hint
// has the lines to add to them.
func (p *Project) InstallHooks(program string, names []string) (written []string, err error) {
	if err := githook.Check(names...); err != nil {
		return nil, err
	}
	if len(names) == 0 {
		names = githook.All()
	}
	return githook.Install(p.repo, program, names)
}

// UninstallHooks removes the hooks that InstallHooks wrote, and returns their paths.
func (p *Project) UninstallHooks() (removed []string, err error) { return githook.Uninstall(p.repo) }

// RunHook is [Project.RunHookWithArgs] without the hook's arguments.
func (p *Project) RunHook(ctx context.Context, name string, input io.Reader) ([]gate.Verdict, error) {
	return p.RunHookWithArgs(ctx, name, nil, input)
}

// RunHookWithArgs checks exactly what git is about to commit, merge or push. Args
// and input are the hook's. If input is a pipe or a file, its content is left there
// for the next reader. There is no verdict where there is nothing to check.
func (p *Project) RunHookWithArgs(ctx context.Context, name string, args []string, input io.Reader) ([]gate.Verdict, error) {
	if err := githook.Check(name); err != nil {
		return nil, err
	}
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	switch name {
	case githook.PrePush:
		call := githook.PushCall{Input: input, Getenv: op.settings.User.Getenv}
		if len(args) > 0 {
			call.Remote = args[0]
		}
		return op.gatePush(ctx, call)
	case githook.PreMergeCommit:
		op.settings.Merging = true
		return op.gateCommit(ctx, gate.OnMerge)
	}
	return op.gateCommit(ctx, gate.OnCommit)
}

func (op *operation) gateCommit(ctx context.Context, occasion gate.Occasion) ([]gate.Verdict, error) {
	verdicts := []gate.Verdict{}
	c, err := op.settings.Load(op.repo)
	if err != nil {
		return verdicts, err
	}
	head, err := op.repo.Ref("HEAD")
	if err != nil {
		return verdicts, err
	}
	if len(c.Gates().Names()) == 0 {
		return verdicts, op.allowUnchecked(c, head)
	}
	verdict, err := op.gateIndex(ctx, c, GateOptions{Staged: true, Occasion: occasion})
	if err != nil {
		return verdicts, err
	}
	verdicts = append(verdicts, verdict)
	return verdicts, op.offerWayPast(verdict, head)
}

// gateIndex checks what is staged. If that is to replace HEAD, the change includes HEAD's own.
func (op *operation) gateIndex(ctx context.Context, c *config.Config, o GateOptions) (gate.Verdict, error) {
	if op.currentTask != "" || !githook.Amending() {
		return op.gate(ctx, o)
	}
	dir, err := op.gates.ForCheckout(ctx)
	if err != nil {
		return gate.Verdict{}, err
	}
	defer dir.Close()
	subject, err := dir.AmendSubject()
	if err != nil {
		return gate.Verdict{}, err
	}
	return op.check(ctx, dir, c, subject, o)
}

func (op *operation) gatePush(ctx context.Context, call githook.PushCall) ([]gate.Verdict, error) {
	verdicts := []gate.Verdict{}
	push, err := githook.ReadPush(op.repo, call)
	if err != nil || len(push.Updates) == 0 {
		return verdicts, err
	}
	if githook.SkipsLFS(op.repo) {
		op.events.Notice("this pre-push hook uploads no LFS objects; `taskr hook install` writes one that does")
	}
	c, err := op.settings.Load(op.repo)
	if err != nil {
		return verdicts, err
	}
	if len(c.Gates().Names()) == 0 {
		return verdicts, op.allowUnchecked(c, push.Commits()...)
	}
	subjects, err := op.pushSubjects(ctx, push)
	if err != nil {
		return verdicts, err
	}
	for _, subject := range subjects {
		verdict, err := op.gatePushed(ctx, c, subject)
		if err != nil {
			return verdicts, err
		}
		verdicts = append(verdicts, verdict)
		if err := op.offerWayPast(verdict, subject.Commit); err != nil {
			return verdicts, err
		}
	}
	return verdicts, nil
}

// pushSubjects returns each commit once for every base that it has in the push.
func (op *operation) pushSubjects(ctx context.Context, push githook.Push) ([]gatedir.Subject, error) {
	dir, err := op.gates.ForCheckout(ctx)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	var subjects []gatedir.Subject
	for _, update := range push.Updates {
		subject, err := dir.PushSubject(update.Commit, update.Old, push.OnRemote)
		if err != nil {
			return nil, err
		}
		isRepeated := slices.ContainsFunc(subjects, func(earlier gatedir.Subject) bool {
			return earlier.Commit == subject.Commit && earlier.Base == subject.Base
		})
		if !isRepeated {
			subjects = append(subjects, subject)
		}
	}
	return subjects, nil
}

// gatePushed checks the user's own commit where their files are checked, so that
// the build output there serves, and any other in a gate checkout of its own.
func (op *operation) gatePushed(ctx context.Context, c *config.Config, subject gatedir.Subject) (gate.Verdict, error) {
	head, err := op.repo.Ref("HEAD")
	if err != nil {
		return gate.Verdict{}, err
	}
	var dir *gatedir.Dir
	if subject.Commit == head {
		dir, err = op.gates.ForCheckout(ctx)
	} else {
		dir, err = op.gates.ForRevision(ctx, op.repo, subject.Commit)
	}
	if err != nil {
		return gate.Verdict{}, err
	}
	defer dir.Close()
	return op.check(ctx, dir, c, subject, GateOptions{Occasion: gate.OnPush})
}

const skipHooks = "git's --no-verify skips the hook"

// allowUnchecked lets git go on in a checkout that has no gates, such as an old
// branch. It refuses if one of the commits has settings and only the checkout lacks them.
func (op *operation) allowUnchecked(c *config.Config, commits ...gitsafe.Hash) error {
	for _, commit := range commits {
		hasSettings, err := op.hasSettings(commit)
		if err != nil {
			return err
		}
		if hasSettings && c.Detected() {
			text := fmt.Sprintf("commit %.12s has a %s, but the gates come from your checkout, which has none", commit, settings.Name)
			return problem.Refusal(text, "check that file out; or "+skipHooks)
		}
	}
	op.events.Notice("no gates are defined here, so nothing was checked")
	return nil
}

// offerWayPast says how to go on if gates fail on a branch that they were not written for.
func (op *operation) offerWayPast(verdict gate.Verdict, commit gitsafe.Hash) error {
	if verdict.Passed || len(verdict.Gates) == 0 {
		return nil
	}
	hasSettings, err := op.hasSettings(commit)
	if err != nil {
		return err
	}
	if !hasSettings {
		op.events.Notice("the branch has no " + settings.Name + " of its own; " + skipHooks)
	}
	return nil
}

func (op *operation) hasSettings(commit gitsafe.Hash) (bool, error) {
	objects, err := op.repo.OpenStore("")
	if err != nil {
		return false, fmt.Errorf("open the repository's objects: %w", err)
	}
	defer objects.Close()
	tree, err := history.TreeOf(objects, commit)
	if err != nil {
		return false, err
	}
	return history.HasPath(objects, tree, settings.Name)
}
