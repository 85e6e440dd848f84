package launch

import (
	"context"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/lock"
)

// headStart is how long a rerun keeps the next from starting. An agent may work for hours.
const headStart = 2 * time.Minute

// WithRoom calls run again while its command is killed for the total limit on memory, as far
// as that deserves. Reruns that share the lock begin one at a time, once others have let go of memory.
func WithRoom(ctx context.Context, turn lock.Lock, notice func(string), run func() (confine.Result, error)) (confine.Result, error) {
	result, err := run()
	for reruns := 0; err == nil && result.ExitCode != 0 && result.Overrun.DeservesRerun(reruns); reruns++ {
		sequel := ", and runs once more"
		if result.Overrun.WasCrowded() {
			sequel = ", and runs again with less beside it"
		}
		notice("it was killed for " + result.Overrun.String() + sequel)
		result, err = rerun(ctx, turn, result.Overrun, run)
	}
	return result, err
}

func rerun(ctx context.Context, turn lock.Lock, after confine.Overrun, run func() (confine.Result, error)) (confine.Result, error) {
	held, err := turn.Wait(ctx, func(string) {})
	if err != nil {
		return confine.Result{}, err
	}
	defer held.Release()
	if err := after.AwaitRoom(ctx); err != nil {
		return confine.Result{}, err
	}
	timer := time.AfterFunc(headStart, held.Release)
	defer timer.Stop()
	return run()
}
