package confine

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/internal/cgroup"
)

// LimitDiagnosis says whether this machine can enforce [Limits].
type LimitDiagnosis struct {
	Enforceable bool `json:"enforceable"`
	// Through names the means. Without one, Problem and Remedy are set.
	Through string `json:"through,omitempty"`
	Problem string `json:"problem,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
	// Set are the policy's limits, and Suggested some that suit the machine.
	Set       Limits `json:"set"`
	Suggested Limits `json:"suggested"`
}

// DiagnoseLimits looks at what the policy's limits need, or if it has none at what all would. It changes nothing.
func (p *Policy) DiagnoseLimits() LimitDiagnosis {
	d := LimitDiagnosis{Set: p.limits, Suggested: suggestLimits()}
	place, err := cgroup.Find(p.userEnv["XDG_RUNTIME_DIR"], cgroup.Limits(cmp.Or(d.Set, d.Suggested)))
	if known, ok := errors.AsType[*cgroup.Error](err); ok {
		d.Problem = known.Cause
		d.Remedy = known.Remedy
		return d
	}
	d.Enforceable = true
	d.Through = place.String()
	return d
}

// suggestLimits leaves a third of the memory to the user's own programs, and lets two runs have the rest.
func suggestLimits() Limits {
	var machine unix.Sysinfo_t
	_ = unix.Sysinfo(&machine) // it fails only for a bad address
	total := int64(machine.Totalram) * int64(machine.Unit) * 2 / 3
	step := int64(128 << 20)
	if total >= 4<<30 {
		step = 1 << 30
	}
	total = max(total-total%step, step)
	return Limits{Memory: total / 2, Processes: 4096, TotalMemory: total}
}
