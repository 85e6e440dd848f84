// Package channel lets an agent ask the taskr that supervises it for a verdict on its own task.
//
// A request is the names of some gates, one to a line, and nothing else. Which task is
// checked, with which settings, is fixed by the [Server]. The reply is only for the agent to read.
package channel

import (
	"github.com/taskr-dev/taskr/gate"
)

// Variable holds the channel's address, in the agent's sandbox and in no other.
const Variable = "TASKR_CHANNEL"

// A reply is a verdict, or the reason why there is none.
type reply struct {
	// Waiting marks a first reply that says only that another request is being answered.
	Waiting bool `json:"waiting,omitempty"`

	Verdict gate.Verdict `json:"verdict"`
	// Logs has the end of each log by its gate's name, since the sandbox cannot open the files.
	Logs map[string][]byte `json:"logs,omitempty"`

	Problem string `json:"problem,omitempty"`
	Hint    string `json:"hint,omitempty"`
	// IsUsage says that the request is at fault.
	IsUsage bool `json:"is_usage,omitempty"`
}

// results returns those of the verdict, to be changed in place.
func (r *reply) results() []*gate.Result {
	var all []*gate.Result
	if r.Verdict.Setup != nil {
		all = append(all, r.Verdict.Setup)
	}
	for _, list := range [][]gate.Result{r.Verdict.Setups, r.Verdict.Gates} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}
