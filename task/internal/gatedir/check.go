package gatedir

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/treefiles"
	"github.com/taskr-dev/taskr/worktree"
)

// Options choose the gates, and which stored passes count.
type Options struct {
	// Gates, if empty, are those for the Occasion.
	Gates    []string
	Occasion gate.Occasion
	// Args are for the command of the one gate that is named.
	Args []string
	// Fixer, if set, follows the check. See [Fixer.Changed].
	Fixer *Fixer
	// Clean accepts only passes from a fresh checkout of this very tree. NoCache accepts none.
	Clean, NoCache bool
	// Advisory stores no pass.
	Advisory bool
	// NoBase spares finding out whether a failure is the base's too.
	NoBase bool
	// Jobs bounds the gates that run at once.
	Jobs int
	// Listener, if set, is told of the gates' progress beside the pool's events.
	Listener event.Sink
	// quiet reports no gate's progress, but for a wait.
	quiet bool
	// leftOut, if not nil, receives by gate what the sandbox lacks that bears on its failure.
	leftOut map[string][]string
}

func (o Options) selectFrom(all *gate.Plan) (*gate.Plan, error) {
	if len(o.Args) == 0 {
		return all.Select(o.Gates, o.Occasion)
	}
	if len(o.Gates) != 1 {
		return nil, problem.Usage("arguments are for one gate", "name just one before --")
	}
	return all.SelectWithArgs(o.Gates[0], o.Args)
}

// RequireGates fails if no gate is defined, and says once if they were only detected.
func (p *Pool) RequireGates(c *config.Config, task string) error {
	if len(c.Gates().Names()) == 0 {
		const hint = "add one to taskr.toml, such as [gates.test] with run = \"make test\"; `taskr init` starts the file"
		return problem.Usage("no gates are defined, so nothing was checked", hint)
	}
	if c.Detected() {
		p.announceDetection.Do(func() {
			p.Events.For(task).Notice("no taskr.toml: the gates are detected, and have no network; `taskr init` writes one")
		})
	}
	return nil
}

// Check returns the gates' verdict on a subject. A failing gate is not an error.
// It waits while another check uses the same gate checkout.
func (d *Dir) Check(ctx context.Context, c *config.Config, subject Subject, o Options) (gate.Verdict, error) {
	if err := d.pool.RequireGates(c, subject.Task); err != nil {
		return gate.Verdict{}, err
	}
	o.leftOut = map[string][]string{}
	// Whoever asks for a merge's verdict must not get one that rests on a shared build.
	buildsAhead := slices.ContainsFunc(c.Gates().WithRole(gate.AsSetup), func(g gate.Gate) bool { return len(g.Warm) > 0 })
	o.Clean = o.Clean || (o.Occasion == gate.OnMerge && buildsAhead)
	verdict, err := d.check(ctx, c, subject, o)
	if err == nil && o.Fixer != nil {
		err = o.Fixer.fixFailures(ctx, d, c, verdict.Gates)
	}
	// With arguments, a gate may ask for a test that the base does not have.
	isComparable := len(o.Args) == 0 && !o.Fixer.Changed()
	if err == nil && isComparable && !o.NoBase {
		d.compareWithBase(ctx, c, subject, verdict.Gates, o.Clean && buildsAhead)
	}
	addLeftOut(&verdict, o.leftOut)
	return verdict, err
}

func (d *Dir) check(ctx context.Context, c *config.Config, subject Subject, o Options) (gate.Verdict, error) {
	plan, err := o.selectFrom(c.Gates())
	if err != nil {
		return gate.Verdict{}, c.Locate(err)
	}
	path, isOwn, err := d.placeFor(subject, o.Occasion)
	if err != nil {
		return gate.Verdict{}, err
	}
	claim, err := d.pool.claimForGates(ctx, path, d.pool.Events.For(subject.Task).Notice)
	if err != nil {
		return gate.Verdict{}, err
	}
	defer claim.release()
	files := d.newCheckout(claim.path, isOwn, c, subject)
	defer files.close()
	request, err := files.request(plan)
	if err != nil {
		return gate.Verdict{}, err
	}
	request.Clean = o.Clean
	request.NoCache = o.NoCache
	request.Advisory = o.Advisory
	request.Jobs = o.Jobs
	files.report = files.report.Also(o.Listener)
	request.Report = files.report.Gate
	if o.quiet {
		request.Report = func(result gate.Result) {
			if result.Status == gate.Waiting {
				d.pool.Events.For(subject.Task).Notice("waiting for a free slot to run " + result.Name + " on the base")
			}
		}
	}
	verdict, err := gate.Check(ctx, request)
	if o.leftOut != nil {
		for _, failure := range verdict.Failures() {
			o.leftOut[failure.Name] = files.leftOutOfGate(failure)
		}
	}
	return verdict, c.Locate(err)
}

func (c *checkout) request(plan *gate.Plan) (gate.Request, error) {
	pool := c.dir.pool
	keyContext, err := c.keyContext()
	if err != nil {
		return gate.Request{}, err
	}
	listing := treefiles.New(c.dir.objects, c.subject.Tree)
	return gate.Request{
		Plan:         plan,
		Policy:       c.config.Policy(),
		Checkout:     c,
		Fill:         c.fill,
		Tree:         c.subject.Tree.String(),
		Base:         c.subject.Base.String(),
		Files:        listing.Files,
		Links:        listing.Links,
		Lineage:      c.lineage(),
		Changed:      c.changedSince,
		Context:      keyContext,
		Dir:          string(c.path),
		Store:        pool.Dir.Passes(),
		Slots:        pool.User.Home().Slots(),
		Capacity:     pool.User.Jobs(),
		LogLimit:     pool.User.Limits().Log.Bytes,
		RenameInLogs: c.renameInLogs,
		Report:       pool.Events.For(c.subject.Task).Gate,
	}, nil
}

// renameInLogs leads the paths in a log to the files that the checkout stands in for.
func (c *checkout) renameInLogs() [2]string { return [2]string{c.pathInSandbox(), c.dir.original} }

// changedSince only serves to say why a gate runs. It returns nothing if the earlier tree is gone.
func (c *checkout) changedSince(earlier string) []string {
	var tree gitsafe.Hash
	if err := tree.UnmarshalText([]byte(earlier)); err != nil {
		return nil
	}
	changes, err := c.dir.objects.Diff(tree, c.subject.Tree)
	if err != nil {
		return nil
	}
	var paths []string
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	return paths
}

// The parts of a pass's key beyond the tree and the policy. Package gate shows
// these words to people and stores them in keys, so they may not change.
const (
	keyFetchedObjects = "a submodule or an LFS file"
	keyCopies         = "a copied file"
	keyTools          = "the tools' settings"
	keyGit            = "git's settings"
)

// keyContext digests what a gate sees beside the tree and the policy.
func (c *checkout) keyContext() (map[string]string, error) {
	copies := sha256.New()
	for _, file := range c.config.Copies() {
		fmt.Fprintf(copies, "%q %o %x\n", file.Path, file.Mode, sha256.Sum256(file.Data))
	}
	tools, err := c.config.ToolSettings()
	if err != nil {
		return nil, err
	}
	git := c.config.Checkout().Settings()
	conversions := fmt.Append(nil, git.AutoCRLF, git.EOL, git.Filters, git.GlobalAttributes, git.InfoAttributes)
	return map[string]string{
		keyFetchedObjects: worktree.FetchedSince(c.worktreeConfig()),
		keyCopies:         fmt.Sprintf("%x", copies.Sum(nil)),
		keyTools:          fmt.Sprintf("%x", sha256.Sum256([]byte(tools))),
		keyGit:            fmt.Sprintf("%x", sha256.Sum256(conversions)),
	}, nil
}
