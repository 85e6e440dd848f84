package statedir

import (
	"path/filepath"

	"github.com/taskr-dev/taskr/task/internal/lock"
)

// Whoever waits for several locks takes them in the order of this file. RunLock
// is only ever tried, never waited for.

func (r Repo) lock(name, holder string) lock.Lock { return lock.New(r.join("locks"), name, holder) }

// QueueLock is held by the batch that has a directory below [Repo.Queues]. It is only a sign that the batch lives.
func (r Repo) QueueLock(dir string) lock.Lock {
	return r.lock("queue "+filepath.Base(dir), "a `taskr batch`")
}

// MergeLock is held throughout a merge queue, so that queues do not race for their targets.
func (r Repo) MergeLock() lock.Lock {
	return r.lock("merge", "another `taskr merge` in this repository")
}

// RunLock is held by the one process that starts, resumes, syncs, merges or removes a task.
func (r Repo) RunLock(task string) lock.Lock {
	return r.lock("run "+task, "the taskr that runs this task")
}

// OpenLock is shared by all who use a task's directory. Removal and collection need it alone.
func (r Repo) OpenLock(task string) lock.Lock {
	return r.lock("open "+task, "`taskr rm` or `taskr gc` to finish with this task")
}

// SnapshotsLock is shared by all who use the objects of a gate checkout. Collection needs it alone.
func (r Repo) SnapshotsLock() lock.Lock { return r.lock("snapshots", "`taskr gc`") }

// CheckoutLock is held while the user's checkout at root is being snapshotted.
func (r Repo) CheckoutLock(root string) lock.Lock {
	return r.lock("snapshot "+root, "another taskr that is reading your checkout")
}

// GateDirLock is held while gates or a command run in a gate checkout.
func (r Repo) GateDirLock(dir GateDir) lock.Lock {
	return r.lock("site "+string(dir), "another taskr that uses the same gate checkout")
}

// CommandLock is held beside GateDirLock by a command that may never end. It is only a sign of that.
func (r Repo) CommandLock(dir GateDir) lock.Lock {
	return r.lock("command "+string(dir), "a `taskr run` in the same gate checkout")
}

// BuildLock is held while a shared layer with some key is built. That of a build comes before that of a setup.
func (r Repo) BuildLock(key, kind string) lock.Lock {
	return r.lock("build "+key, "the shared "+kind+" that another task or taskr is making")
}

// LayerLock is shared by all who build or use a shared layer. Removal needs it alone. It is never waited for.
func (r Repo) LayerLock(dir LayerDir) lock.Lock { return r.lock("layer "+dir.Name(), "a shared layer") }

// SetupLock is held while setup runs in a task's worktree.
func (r Repo) SetupLock(task string) lock.Lock {
	return r.lock("setup "+task, "the setup that another taskr runs in this task")
}

// LandingLock is held while a target and the user's files move, and guards the journal.
func (r Repo) LandingLock() lock.Lock {
	return r.lock("landing", "another taskr that is writing a merge into your checkout")
}

// RecordLock is held while a task's record, branch or git directories change.
func (r Repo) RecordLock(task string) lock.Lock {
	return r.lock("mutex "+task, "another taskr that is reading or writing this task's files")
}

// SandboxLock is shared by the confined runs in a task's worktree. It is only a sign that there are some.
func (r Repo) SandboxLock(task string) lock.Lock {
	return r.lock("users "+task, "the commands that run in this task")
}

// RerunLock is held for a run of one kind that follows a kill for the total limit on memory. It is common to all repositories.
func (h Home) RerunLock(kind string) lock.Lock {
	return lock.New(filepath.Join(string(h), "locks"), "rerun "+kind, "another run that had too little memory")
}
