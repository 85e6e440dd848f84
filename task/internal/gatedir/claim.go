package gatedir

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// Gates and commands share a gate checkout, and so their build output. A command
// may be a server that never ends, so nobody waits for one: they take a spare checkout.

// A claim is the sole use of a gate checkout.
type claim struct {
	path  statedir.GateDir
	locks []*lock.Held
}

func newClaim(path statedir.GateDir, locks ...*lock.Held) claim {
	_ = os.Chtimes(string(path), time.Time{}, time.Now()) // gc goes by this; the first use creates the directory
	return claim{path: path, locks: locks}
}

func (c claim) release() {
	for _, held := range c.locks {
		held.Release()
	}
}

// claimForGates waits for other gates, whose passes may spare it the work.
func (p *Pool) claimForGates(ctx context.Context, first statedir.GateDir, notice func(string)) (claim, error) {
	for n := 0; ; n++ {
		path := first.Spare(n)
		held, err := p.Dir.GateDirLock(path).WaitUnless(ctx, p.Dir.CommandLock(path), notice)
		if err == nil {
			return newClaim(path, held), nil
		}
		if !errors.Is(err, lock.ErrHeld) {
			return claim{}, err
		}
	}
}

// claimForCommand takes the first checkout that is free.
func (p *Pool) claimForCommand(first statedir.GateDir) (claim, error) {
	for n := 0; ; n++ {
		path := first.Spare(n)
		held, err := p.Dir.GateDirLock(path).Try()
		if errors.Is(err, lock.ErrHeld) {
			continue
		}
		if err != nil {
			return claim{}, err
		}
		sign, err := p.Dir.CommandLock(path).Try()
		if err != nil {
			held.Release()
			return claim{}, err
		}
		return newClaim(path, sign, held), nil
	}
}
