package statedir

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// TaskID is the name of a task's directory. No two tasks share one, since a slug has no dot.
func TaskID(name string) string {
	if slug(name) == name {
		return name
	}
	return fmt.Sprintf("%s.%.4x", slug(name), sha256.Sum256([]byte(name)))
}

// Task is the directory of one task.
type Task string

func (t Task) join(names ...string) string {
	return filepath.Join(string(t), filepath.Join(names...))
}

// ID is the directory's own name.
func (t Task) ID() string { return filepath.Base(string(t)) }

// Record is the file that package record reads and writes.
func (t Task) Record() string { return t.join("record.json") }

// Preview is the file in which package landing keeps what would land, for `list` and `show`.
func (t Task) Preview() string { return t.join("preview.json") }

// Activity is the file in which the process that runs the task says what it is busy with.
func (t Task) Activity() string { return t.join("activity.json") }

// EventLog is the file that package eventlog appends to.
func (t Task) EventLog() string { return t.join("events.jsonl") }

// TerminalSocket is where `taskr attach` reaches an interactive agent.
func (t Task) TerminalSocket() string { return t.join("terminal") }

// Sandbox returns the places of the agent's sandbox. Its Work is the task's worktree.
func (t Task) Sandbox() Sandbox { return Sandbox(t) }

// Work is the task's worktree.
func (t Task) Work() string { return t.Sandbox().Work() }

// Objects holds the task's git objects until a ref needs them in the repository.
func (t Task) Objects() string { return t.join("objects") }

// Gates is the task's gate checkout.
func (t Task) Gates() GateDir { return GateDir(t.join("gate")) }

// SandboxMarker exists from before a confined run until the worktree is safe
// for the user's git again. It holds the run's isolation.
func (t Task) SandboxMarker() string { return t.join("armed") }

// KeepFilesMarker exists in a removed task whose worktree holds more than its last snapshot.
func (t Task) KeepFilesMarker() string { return t.join("keep-files") }

// StopPipe is the FIFO on which the process that runs the task listens for `taskr stop`.
func (t Task) StopPipe() string { return t.join("stop") }

// CheckoutStatCache is used once, while `start --dirty` reads the user's checkout.
func (t Task) CheckoutStatCache() string { return t.join("dirty") }

// AgentState is where an agent keeps its settings and conversations.
func (t Task) AgentState(agent string) string { return t.join("agents", slug(agent)) }

// AgentLog is the output of the agent's latest attempt.
func (t Task) AgentLog() string { return t.join("logs", "agent.log") }

// AttemptLog is the output of an earlier attempt.
func (t Task) AttemptLog(attempt int) string {
	return t.join("logs", fmt.Sprintf("agent.%d.log", attempt))
}

// AgentEvents holds a preset's events of its latest attempt, as it wrote them.
func (t Task) AgentEvents() string { return t.join("logs", "agent.jsonl") }

// AttemptEvents holds those of an earlier attempt.
func (t Task) AttemptEvents(attempt int) string {
	return t.join("logs", fmt.Sprintf("agent.%d.jsonl", attempt))
}

// SetupLog is the output of a setup in the worktree.
func (t Task) SetupLog(name string) string {
	if name != "setup" {
		name = "setup-" + name
	}
	return t.join("logs", name+".log")
}

// SetupLogs returns those that there are.
func (t Task) SetupLogs() []string {
	logs, _ := Children(t.join("logs")) // what cannot be listed has none
	return slices.DeleteFunc(logs, func(path string) bool { return !strings.HasPrefix(filepath.Base(path), "setup") })
}

// Sandbox is a directory with the places of one sandbox: a task's, or a gate checkout's.
type Sandbox string

// Work holds the files of a tree.
func (s Sandbox) Work() string { return filepath.Join(string(s), "work") }

// Home is the private home.
func (s Sandbox) Home() string { return filepath.Join(string(s), "home") }

// Layers holds what the sandbox has added to the user's caches.
func (s Sandbox) Layers() string { return filepath.Join(string(s), "layers") }

// Meta is package worktree's: what it knows of Work, kept where Work cannot change it.
func (s Sandbox) Meta() string { return filepath.Join(string(s), "meta") }

// GitDir is the git directory that confined code sees.
func (s Sandbox) GitDir() string { return filepath.Join(s.Meta(), "git") }

// Submodules has a directory for each populated submodule.
func (s Sandbox) Submodules() string { return filepath.Join(s.Meta(), "modules") }

// HostGitDir is the git directory that the user's git finds in the submodule with that directory.
func HostGitDir(submodule string) string { return filepath.Join(submodule, "host") }

// CommitMarker names the commit for which the git directories of the submodule with that directory were written.
func CommitMarker(submodule string) string { return filepath.Join(submodule, "commit") }

// StatCache says which of Work's files are known to be unchanged.
func (s Sandbox) StatCache() string { return filepath.Join(s.Meta(), "stat") }

// Removal names one removal of a task, in Removing, in Removed and in its ref.
// Removals sort by their time.
type Removal string

// NewRemoval names the removal of a task at a time.
func NewRemoval(task string, now time.Time) Removal {
	return Removal(fmt.Sprintf("%d-%s", now.UnixMilli(), TaskID(task)))
}

// IsOf reports whether it removed a task with that name.
func (r Removal) IsOf(task string) bool { return r.TaskID() == TaskID(task) }

// TaskID is that of the task that it removed.
func (r Removal) TaskID() string {
	_, id, _ := strings.Cut(string(r), "-")
	return id
}

// Time is when it happened, or zero if the name is not a removal's.
func (r Removal) Time() time.Time {
	digits, _, _ := strings.Cut(string(r), "-")
	milliseconds, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMilli(milliseconds).UTC()
}

// In returns the task's directory below [Repo.Removing] or [Repo.Removed].
func (r Removal) In(parent string) Task { return Task(filepath.Join(parent, string(r))) }

// Ref keeps the task's last commit.
func (r Removal) Ref() string { return RemovedRefs + string(r) }

const (
	// TaskBranches is the prefix of every task's branch.
	TaskBranches = "refs/heads/taskr/"
	// RemovedRefs is the prefix of the refs that keep removed tasks' work.
	RemovedRefs = "refs/taskr/removed/"
	// KeptRefs is the prefix of each [KeptRef]. The rest has the form of a [Removal].
	KeptRefs = "refs/taskr/kept/"
)

// Branch is the full name of a task's branch.
func Branch(task string) string { return TaskBranches + task }

// TaskOfBranch returns the task that a ref would be the branch of.
func TaskOfBranch(ref string) (task string, ok bool) { return strings.CutPrefix(ref, TaskBranches) }

// KeptRef keeps a commit of a task that no branch has, so that nothing is lost.
func KeptRef(task string, now time.Time) string {
	return KeptRefs + string(NewRemoval(task, now))
}
