package gate

import (
	"slices"

	"github.com/taskr-dev/taskr/confine"
)

// Status is how a gate ended.
type Status string

// The statuses. Waiting and Running appear only in progress reports.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Timeout Status = "timeout"
	Blocked Status = "blocked" // a gate that it needs, or setup, did not pass
	Waiting Status = "waiting" // for a slot
	Running Status = "running"
)

// Result is one gate's part of a verdict.
type Result struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Cached is set if a stored pass was used, so that nothing ran.
	Cached     bool  `json:"cached"`
	ExitCode   int   `json:"exit_code"`
	DurationMS int64 `json:"duration_ms"`
	// CPUMS and PeakMemory are those of [confine.Result], if it ran and they are known.
	CPUMS      int64 `json:"cpu_ms,omitempty"`
	PeakMemory int64 `json:"peak_memory,omitempty"`
	// Limit is the one at which it was ended.
	Limit confine.Overrun `json:"limit,omitzero"`
	// Log is the path of its output.
	Log string `json:"log"`
	// Clean is set if the run began from a fresh checkout and caches.
	Clean bool `json:"clean"`
	// Flaky marks a pass that took a retry.
	Flaky bool `json:"flaky,omitempty"`
	// Reason says why it ran, or else which limit it hit.
	Reason string `json:"reason,omitempty"`
	// Rewrote is set if it changed tracked files, which were put back.
	Rewrote bool `json:"rewrote,omitempty"`
	// Service names the service that did not come up.
	Service string `json:"service,omitempty"`
	// Expected is the pattern that no line of its output matched, if that is why it failed.
	Expected string `json:"expected,omitempty"`
	// Fixable is set if it failed, and has a fix to try.
	Fixable bool `json:"fixable,omitempty"`
	// Denials are what the sandbox refused a gate that did not pass.
	Denials []confine.Denial `json:"denials,omitempty"`
	// OnBase is its status on the base, where the caller has checked that.
	OnBase Status `json:"on_base,omitempty"`
	// Notes warn that its command may not check what it seems to. The caller may add what bears on a failure.
	Notes []string `json:"notes,omitempty"`
}

// Obstacle says what kept a gate from judging the tree, if anything did. The tree is then not at fault.
func (r Result) Obstacle() string {
	switch {
	case r.Service != "":
		return "service " + r.Service + " did not come up"
	case r.Limit.WasCrowded():
		return "other runs left " + r.Name + " too little of " + r.Limit.String()
	}
	return ""
}

// Verdict is the outcome for one tree. With no gates it is not a pass.
type Verdict struct {
	Tree      string            `json:"tree"`
	Passed    bool              `json:"passed"`
	Gates     []Result          `json:"gates"`
	Isolation confine.Isolation `json:"isolation"`
	// Setup is set if setup ran.
	Setup *Result `json:"setup,omitempty"`
	// Setups are the further setups that were due.
	Setups []Result `json:"setups,omitempty"`
}

// Results returns those of the setups, and then those of the gates.
func (v Verdict) Results() []Result {
	var all []Result
	if v.Setup != nil {
		all = append(all, *v.Setup)
	}
	return slices.Concat(all, v.Setups, v.Gates)
}

// Failures returns what failed or timed out, setups included.
func (v Verdict) Failures() []Result {
	all := slices.Concat(v.Gates, v.Setups)
	if v.Setup != nil {
		all = append(all, *v.Setup)
	}
	return slices.DeleteFunc(all, func(r Result) bool { return r.Status != Failed && r.Status != Timeout })
}
