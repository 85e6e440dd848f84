package stage

import (
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// hostPollInterval is the longest that a sandbox takes to follow its host's stop or continuation.
const hostPollInterval = 100 * time.Millisecond

// A pauser keeps the sandbox's processes stopped for as long as the host is.
//
// They are in a session of their own, which the terminal's Ctrl-Z does not
// reach. The pauser watches the host's state instead of waiting for word from
// it, because the host cannot catch SIGSTOP, and so needs no signal handler.
type pauser struct {
	// root is the process from which all others in the sandbox descend: the runner or its reaper.
	root    int
	created time.Time

	// mu is held throughout a pause. Whoever must not act during one takes it too.
	mu        sync.Mutex
	pausedFor time.Duration
}

// runningTime returns the runner's age without the pauses. During a pause it waits.
func (p *pauser) runningTime() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.created) - p.pausedFor
}

// signal sends a signal to a process group, once a pause is over.
func (p *pauser) signal(group int, number unix.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = unix.Kill(-group, number) // it may just have ended
}

// stoppedItself reports whether a process is stopped, and not merely paused.
func (p *pauser) stoppedItself(pid int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return statOf(pid).stopped
}

// followHost never returns.
func (p *pauser) followHost() {
	for {
		time.Sleep(hostPollInterval)
		if hostIsStopped() {
			p.pause()
		}
	}
}

func hostIsStopped() bool {
	var line [128]byte // enough to hold the state
	n, err := unix.Pread(hostStatFD, line[:], 0)
	return err == nil && parseStat(line[:n]).stopped
}

// pause returns when the host has been continued, or has ended.
func (p *pauser) pause() {
	p.mu.Lock()
	defer p.mu.Unlock()
	began := time.Now()

	var paused []*os.Process
	seen := map[int]bool{os.Getpid(): true}
	allSeen := false
	for hostIsStopped() {
		// A process may have been forking when it was stopped, so look until none is new.
		if !allSeen {
			known := len(seen)
			paused = append(paused, p.stopUnseen(seen)...)
			allSeen = len(seen) == known
		}
		time.Sleep(hostPollInterval)
	}
	// Children go on first, so that no shell finds that its job has stopped.
	for _, process := range slices.Backward(paused) {
		_ = process.Signal(unix.SIGCONT) // it may have been killed
		_ = process.Release()
	}
	p.pausedFor += time.Since(began)
}

// stopUnseen stops the root's descendants that are not yet in seen, parents
// first, and adds them to it. It returns those that had been running.
func (p *pauser) stopUnseen(seen map[int]bool) (stopped []*os.Process) {
	if p.root != os.Getpid() && p.root != os.Getppid() {
		return nil // the reaper was killed, and its id may be another's by now
	}
	children := childrenByParent()
	for queue := []int{p.root}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for _, pid := range children[parent] {
			queue = append(queue, pid)
			if seen[pid] {
				continue
			}
			seen[pid] = true
			if process, ok := p.stopChild(parent, pid); ok {
				stopped = append(stopped, process)
			}
		}
	}
	return stopped
}

// stopChild leaves alone a process that is stopped already, and one that has only taken over the child's id.
func (p *pauser) stopChild(parent, pid int) (process *os.Process, ok bool) {
	process, err := os.FindProcess(pid) // a pidfd, which stays with the process that is checked below
	if err != nil {
		return nil, false
	}
	stat := statOf(pid)
	isOwn := stat.parent == parent || stat.parent == p.root // the root adopts orphans
	if !isOwn || stat.stopped {
		_ = process.Release()
		return nil, false
	}
	_ = process.Signal(unix.SIGSTOP) // it may just have ended
	return process, true
}
