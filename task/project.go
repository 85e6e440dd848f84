package task

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/attempt"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/gatedir"
	"github.com/taskr-dev/taskr/task/internal/landing"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/sandboxgit"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// Project is one repository. It is safe for concurrent use, also beside other
// processes, and may be kept: each call sees the settings as they are when it begins.
type Project struct {
	*Account
	repo  *gitsafe.Repo
	state statedir.Repo
	// workDir is Options.Dir, absolute and without links.
	workDir string
	// currentTask names the task whose worktree that is in, if any.
	currentTask string
}

// Open finds the repository, and completes what a killed taskr left undone there.
func Open(o Options) (*Project, error) {
	account, err := OpenAccount(o)
	if err != nil {
		return nil, err
	}
	p := &Project{Account: account}
	home := account.opened.Home()
	if err := p.discover(home); err != nil {
		return nil, err
	}
	root := cmp.Or(p.repo.Root, p.repo.CommonDir)
	if _, inside := statedir.Below(root, string(home)); inside || string(home) == root {
		text := fmt.Sprintf("taskr's state, %s, would lie inside the checkout %s", home, root)
		return nil, problem.Usage(text, "set TASKR_HOME to a directory outside it")
	}
	p.repo.Notice = p.options.sink().Notice
	p.state = home.Repo(p.repo.CommonDir)
	tasks := p.operationFor(account.opened).tasks
	if err := tasks.FollowMove(context.Background()); err != nil {
		return nil, err
	}
	p.state = tasks.Dir
	if err := os.MkdirAll(string(p.state), 0o700); err != nil {
		return nil, fmt.Errorf("make a place for taskr's state: %w", err)
	}
	p.mentionNestedSettings()
	return p, p.operationFor(account.opened).recover()
}

// CurrentTask names the task in whose worktree the project was opened, or is empty.
func (p *Project) CurrentTask() string { return p.currentTask }

// discover never looks at a .git that a task could have written: below taskr's
// state it goes by the task's record.
func (p *Project) discover(home statedir.Home) error {
	dir, err := filepath.Abs(p.options.Dir)
	if err != nil {
		return fmt.Errorf("find the current directory: %w", err)
	}
	p.workDir = statedir.ResolveLinks(dir)
	taskDir, inState := home.Locate(p.workDir)
	if !inState {
		p.repo, err = gitsafe.Discover(dir, p.opened.OwnEnviron())
		return err
	}
	if taskDir == "" {
		return problem.Usage(dir+" is part of taskr's state", "change to your checkout")
	}
	r, err := record.Read(taskDir)
	if err != nil {
		return err
	}
	p.currentTask = r.Name
	environ := slices.Concat(p.opened.OwnEnviron(), noGitVariables(), []string{"PWD=" + r.EnteredAs})
	origin := r.Place()
	if !statedir.Exists(origin) {
		text := fmt.Sprintf("task %s was started in %s, which is gone", r.Name, origin)
		return problem.Usage(text, "run taskr in a checkout of the repository; if that has moved, once is enough")
	}
	p.repo, err = gitsafe.Discover(origin, environ)
	return err
}

// noGitVariables undoes those that a hook or an alias may have set for another directory than the one to be opened.
func noGitVariables() []string { return []string{"GIT_DIR=", "GIT_INDEX_FILE=", "GIT_WORK_TREE="} }

// operation is the machinery of one call. Its parts share one reading of the settings.
type operation struct {
	repo        *gitsafe.Repo
	state       statedir.Repo
	currentTask string
	program     string
	// branch returns the one that is checked out.
	branch   func() string
	events   event.Sink
	settings *config.Loader
	git      *sandboxgit.Git
	tasks    *workspace.Store
	gates    *gatedir.Pool
}

// begin reads the user's settings. A checkout's are read when they are first needed.
func (p *Project) begin() (*operation, error) {
	user, err := p.loadUser()
	if err != nil {
		return nil, err
	}
	return p.operationFor(user), nil
}

func (p *Project) operationFor(user *config.User) *operation {
	events := workspace.WithEventLog(p.state, p.options.sink())
	settings := &config.Loader{
		User:     user,
		Repo:     p.repo,
		Dir:      p.state,
		Events:   events,
		Revision: p.options.SettingsFrom,
		AskTrust: p.options.Trust,
	}
	git := &sandboxgit.Git{Repo: p.repo, Dir: p.state, NewPolicy: settings.NewPolicy, PackLimit: user.Limits().Pack.Bytes}
	return &operation{
		repo:        p.repo,
		state:       p.state,
		currentTask: p.currentTask,
		program:     p.options.Program,
		branch:      sync.OnceValue(p.repo.Branch),
		events:      events,
		settings:    settings,
		git:         git,
		tasks:       &workspace.Store{Repo: p.repo, Dir: p.state, Settings: settings, Git: git, Events: events},
		gates:       &gatedir.Pool{Repo: p.repo, Dir: p.state, User: user, Events: events},
	}
}

func (op *operation) runner() attempt.Runner {
	return attempt.Runner{Tasks: op.tasks, Gates: op.gates, Settings: op.settings, Program: op.program}
}

func (op *operation) queue() landing.Queue {
	return landing.Queue{
		Repo:     op.repo,
		Dir:      op.state,
		Settings: op.settings,
		Tasks:    op.tasks,
		Gates:    op.gates,
		Git:      op.git,
		Events:   op.events,
	}
}

// recover completes what a killed taskr left undone in the repository as a
// whole. A single task is repaired by its next snapshot.
func (op *operation) recover() error {
	op.repo.ReleaseStaleLocks()
	op.tasks.DisableGitCommands()
	err := op.queue().Recover(context.Background())
	if statedir.IsNoSpace(err) { // gc and rm must still run, to make room
		op.events.Notice(err.Error() + "; make room with `taskr gc`, and do not commit before the next taskr command")
	} else if err != nil {
		return err
	}
	return op.tasks.FinishRemovals()
}

// resolveHere turns a revision that begins with HEAD or @ into a hash, if taskr
// was run in a task's directory, where those mean the task's. Any other stays as it is.
func (op *operation) resolveHere(revision string) (string, error) {
	isRelative := strings.HasPrefix(revision, "HEAD") || strings.HasPrefix(revision, "@")
	if op.currentTask == "" || !isRelative {
		return revision, nil
	}
	commit, err := resolve(op.tasks.TaskRepo(op.currentTask), revision)
	return commit.String(), err
}

// resolve finds the commit that a revision names, as seen from a checkout.
func resolve(checkout *gitsafe.Repo, revision string) (gitsafe.Hash, error) {
	objects, err := checkout.OpenStore("")
	if err != nil {
		return gitsafe.Hash{}, fmt.Errorf("open the repository's objects: %w", err)
	}
	defer objects.Close()
	return objects.Resolve(revision)
}
