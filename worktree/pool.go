package worktree

import (
	"runtime"

	"golang.org/x/sync/errgroup"
)

const maxWorkers = 16

// newWorkers returns a group that runs about one job on each core.
func newWorkers() *errgroup.Group {
	workers := new(errgroup.Group)
	workers.SetLimit(min(runtime.GOMAXPROCS(0), maxWorkers) + 1)
	return workers
}

// runOrDelegate gives a job to an idle worker or, if there is none, runs it in
// the caller. It is for jobs that start further jobs: if those waited for a
// worker, all workers could end up waiting for each other.
func runOrDelegate(workers *errgroup.Group, job func() error) error {
	if workers.TryGo(job) {
		return nil
	}
	return job()
}
