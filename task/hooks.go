package task

import (
	"cmp"
	"context"
	"io"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/githook"
)

// Hooks lists the git hooks that taskr can serve.
func Hooks() []string { return githook.All() }

// InstallHooks makes git run program for the named hooks, or for all, and
// returns the files written. It leaves another tool's hooks alone, and then
// returns an error whose hint has the lines to add to them.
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

// RunHook checks exactly what git is about to commit, merge or push. Input is the hook's.
func (p *Project) RunHook(ctx context.Context, name string, input io.Reader) ([]gate.Verdict, error) {
	if err := githook.Check(name); err != nil {
		return nil, err
	}
	op, err := p.begin()
	if err != nil {
		return nil, err
	}
	if name == githook.PrePush {
		return op.gatePush(ctx, input)
	}
	o := GateOptions{Staged: true, Occasion: gate.OnCommit}
	if name == githook.PreMergeCommit {
		o.Occasion = gate.OnMerge
		op.settings.Merging = true
	}
	verdict, err := op.gate(ctx, o)
	if err != nil {
		return []gate.Verdict{}, err
	}
	return []gate.Verdict{verdict}, nil
}

func (op *operation) gatePush(ctx context.Context, input io.Reader) ([]gate.Verdict, error) {
	verdicts := []gate.Verdict{}
	head, err := op.repo.Ref("HEAD")
	if err != nil {
		return verdicts, err
	}
	commits, err := githook.Pushed(input, cmp.Or(op.settings.User.Getenv("PRE_COMMIT_TO_REF"), head.String()))
	if err != nil {
		return verdicts, err
	}
	for _, commit := range commits {
		o := GateOptions{Rev: commit, Occasion: gate.OnPush}
		var verdict gate.Verdict
		if commit == head.String() {
			verdict, err = op.gateHead(ctx, head, o)
		} else {
			verdict, err = op.gateRevision(ctx, o)
		}
		if err != nil {
			return verdicts, err
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts, nil
}

// gateHead checks the user's own commit where their files are checked, so that
// the build output there serves. It is measured against the branch's upstream.
func (op *operation) gateHead(ctx context.Context, head gitsafe.Hash, o GateOptions) (gate.Verdict, error) {
	c, err := op.settings.Load(op.repo)
	if err != nil {
		return gate.Verdict{}, err
	}
	dir, err := op.gates.ForCheckout(ctx)
	if err != nil {
		return gate.Verdict{}, err
	}
	defer dir.Close()
	return op.checkCommit(ctx, dir, c, head, op.repo.Upstream(op.repo.Branch()), o)
}
