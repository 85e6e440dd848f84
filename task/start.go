package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/agent"
	"github.com/taskr-dev/taskr/worktree"
)

// MaxPrompt is the largest prompt, in bytes.
const MaxPrompt = 1 << 20

// Work says who works on a task, and for how long.
type Work struct {
	// Output, if set, gets a headless agent's output beside its log.
	Output io.Writer
	// Keyboard and Screen are a terminal. With them and no prompt, the agent is interactive.
	Keyboard, Screen *os.File

	Prompt string
	// Agent names a preset or a definition. Command is a program to use instead.
	Agent   string
	Command []string
	// Attempts is how often the agent may run. Zero leaves it to the settings.
	Attempts int
	// Timeout bounds each run of the agent.
	Timeout time.Duration
	NoGates bool
	// Started, if set, is called once the task exists and is running.
	Started func()

	batch entry
}

// StartOptions describe a new task.
type StartOptions struct {
	Work
	// Base is the revision to begin from. Dirty begins from the checkout as it stands.
	Base  string
	Dirty bool
	// NoAgent only creates the task.
	NoAgent bool
}

// Start creates a task, and runs its agent and gates. A task that does not pass
// is no error: see the status.
func (p *Project) Start(ctx context.Context, name string, o StartOptions) (Status, error) {
	return inStatus(p.start(ctx, name, o))
}

// inStatus drops the error that the status already tells of.
func inStatus(status Status, err error) (Status, error) {
	if errors.Is(err, errRateLimited) {
		return status, nil
	}
	return status, err
}

func (p *Project) start(ctx context.Context, name string, o StartOptions) (Status, error) {
	if err := gitsafe.CheckBranchName(name); err != nil {
		return Status{}, err
	}
	if o.Base = p.fromHere(o.Base); o.Dirty && p.inside != "" {
		return Status{}, usage("--dirty is for your checkout, and this is task "+p.inside, "commit here, and give --base HEAD")
	}
	var r *run
	if !o.NoAgent {
		c, err := p.config(p.repo)
		if err != nil {
			return Status{}, err
		}
		if r, err = p.newRun(c, o.Work); err != nil {
			return Status{}, err
		}
		if err := r.checkInput(o.Prompt != ""); err != nil {
			return Status{}, err
		}
	}
	t, err := p.create(ctx, name, o, r)
	if err != nil {
		return Status{}, err
	}
	defer t.close()
	if o.NoAgent {
		return t.status(), nil
	}
	status, err := r.on(ctx, t)
	if !r.ran && t.Tree == t.StartTree && (is[*confine.SetupError](err) || is[*confine.ProgramError](err)) {
		return Status{}, errors.Join(err, t.discard())
	}
	return status, err
}

func (p *Project) create(ctx context.Context, name string, o StartOptions, r *run) (*handle, error) {
	taken := refusal("task "+name+" exists", "go on with `taskr resume "+name+"`, remove it with `taskr rm "+name+"`, or choose another name")
	release, err := p.claim(name)
	if err != nil {
		return nil, taken
	}
	if dir := p.taskDir(name); exists(dir+"/record.json") || exists(dir+"/work") {
		err = taken
	} else {
		err = p.repo.CheckFree(branchOf(name))
	}
	var t *handle
	if err == nil {
		t, err = p.newHandle(record{
			Version: formatVersion, Name: name, State: Unchecked, Created: time.Now().UTC(), Prompt: o.Prompt, Entry: o.batch,
			Checkout: p.repo.Root, GitDir: p.repo.GitDir, Target: p.repo.Branch(), Isolation: p.Isolation(),
		})
	}
	if err != nil {
		release()
		return nil, err
	}
	if t.releases = append(t.releases, release); r != nil {
		t.State, t.Agent, t.Command = Running, r.agentName(), r.Command
	}
	if err := t.begin(ctx, o); err != nil {
		err = errors.Join(err, t.discard())
		t.close()
		return nil, err
	}
	return t, nil
}

// begin writes the record before the branch, so that a branch never exists without one.
func (t *handle) begin(ctx context.Context, o StartOptions) (err error) {
	release, err := t.locks.Wait(ctx, "mutex "+t.Name)
	if err != nil {
		return err
	}
	defer release()
	if t.Base, t.Tree, err = resolveTree(t.store, cmp.Or(o.Base, "HEAD")); err != nil {
		return err
	}
	if t.Head = t.Base; o.Dirty {
		if err := t.takeCheckout(); err != nil {
			return err
		}
	}
	t.StartTree, t.Pending = t.Tree, t.Head
	if err := t.save(); err != nil {
		return err
	}
	if err := t.moveBranch(gitsafe.Hash{}, t.Head, "start"); err != nil {
		t.Pending = gitsafe.Hash{} // the branch, if there is one, is somebody else's
		return err
	}
	t.warnIfBehind(o.Base)
	return t.checkOut()
}

// takeCheckout uses a stat cache of its own, so that the objects land in the task's store.
func (t *handle) takeCheckout() error {
	if t.repo.Root == "" {
		return usage("a bare repository has no files to begin from", "leave out --dirty")
	}
	defer worktree.RemoveAll(t.path + "/dirty") //nolint:errcheck // only a cache
	tree, err := t.openDir(t.repo, t.store, t.repo.Root, t.path+"/dirty", t.Name, nil).SnapshotCheckout(t.Tree)
	if err != nil || tree == t.Tree {
		return err
	}
	t.Tree = tree
	t.Head, err = t.store.WriteCommit(gitsafe.Commit{Tree: tree, Parents: []gitsafe.Hash{t.Base}, Message: "Uncommitted changes at the start of " + t.Name})
	return err
}

func (t *handle) warnIfBehind(base string) {
	branch := t.Target
	if base != "" && base != "HEAD" {
		branch = "refs/heads/" + short(base)
	}
	upstream := t.repo.Upstream(branch)
	tip, _ := t.repo.Ref(upstream)
	if tip.IsZero() {
		return
	}
	if missing, _ := t.store.Between(tip, t.Base); len(missing) > 0 {
		upstream = strings.TrimPrefix(short(upstream), "refs/remotes/")
		t.say(fmt.Sprintf("the base is %d behind %s; pull first, or give --base %[2]s", len(missing), upstream))
	}
}

// discard undoes a start in which nothing ran.
func (t *handle) discard() error {
	if tip, _ := t.repo.Ref(t.branch()); tip == t.Head && !tip.IsZero() && (exists(t.path+"/work") || !t.Pending.IsZero()) {
		if err := errors.Join(t.linked.Unlink(), t.repo.UpdateRef(gitsafe.RefUpdate{Name: t.branch(), From: tip})); err != nil {
			return err
		}
	}
	return errors.Join(worktree.RemoveAll(t.path+"/work"), os.RemoveAll(t.path+"/record.json"), worktree.RemoveAll(t.path))
}

// Resume runs the agent and the gates in an existing task. The agent is told of
// conflicts and failed gates, and w's prompt is a follow-up.
func (p *Project) Resume(ctx context.Context, name string, w Work) (Status, error) {
	return inStatus(p.resume(ctx, name, w))
}

func (p *Project) resume(ctx context.Context, name string, w Work) (Status, error) {
	t, err := p.own(name)
	if err != nil {
		return Status{}, err
	}
	defer t.close()
	c, err := p.config(t.origin)
	if err != nil {
		return Status{}, err
	}
	asked := w.Agent != "" || len(w.Command) > 0 || w.Prompt != ""
	if w.Agent == "" && len(w.Command) == 0 {
		w.Agent, w.Command = t.Agent, t.Command
	}
	r, err := p.newRun(c, w)
	if err != nil {
		return Status{}, err
	}
	// A snapshot forgets the verdict on files that have changed since.
	if err := t.refresh(); err != nil && !is[*worktree.Error](err) {
		return Status{}, err
	}
	unfinished := t.State == Interrupted || t.State == Failed || t.State == Unchanged || t.Attempts == 0
	if err := r.checkInput(w.Prompt != "" || t.feedback() != "" || unfinished && t.Prompt+t.Unsent != ""); err != nil {
		return Status{}, err
	}
	err = t.update(func() error {
		t.AgentDone, t.Entry = t.AgentDone && !asked, cmp.Or(w.batch, t.Entry)
		t.Conversation = t.Conversation && t.Agent == r.agentName()
		t.Agent, t.Command, t.Unsent = r.agentName(), r.Command, cmp.Or(w.Prompt, t.Unsent)
		if t.State == Merged {
			t.Base, t.StartTree = t.Head, t.Tree
		}
		t.State = Running
		return nil
	})
	if err != nil {
		return Status{}, err
	}
	return r.on(ctx, t)
}

func (p *Project) openAgent(c *config, name string) (*agent.Session, error) {
	if name = cmp.Or(name, c.Agent, p.user.Agent, installedAgent(c.policy)); name == "" {
		return nil, usage("no agent is installed or chosen", "install one of "+strings.Join(agent.Presets(), ", ")+", or give a command after --")
	}
	found, err := agent.Find(name, c.agents)
	if err != nil {
		return nil, err
	}
	program := append(append([]string{}, found.Run...), found.Interactive...)[0]
	if _, err := c.policy.LookPath(program); err != nil {
		return nil, found.NotInstalled(program)
	}
	return found.Open(p.agentHost())
}
