package record

import (
	"encoding/json"
	"os"

	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/transcript"
)

// Phase is what a Running task is busy with.
type Phase string

// The phases, as task.Phase describes them.
const (
	InSetup  Phase = "setup"
	InAgent  Phase = "agent"
	InGate   Phase = "gate"
	IsQueued Phase = "queued"
)

// Activity is what a run says of itself from moment to moment. It means nothing once the run is over.
type Activity struct {
	Phase   Phase `json:"phase"`
	Attempt int   `json:"attempt,omitempty"`
	// Gates are running, and Logs are what the phase writes to.
	Gates []string `json:"gates,omitempty"`
	Logs  []string `json:"logs,omitempty"`
	// IsQuiet says that the agent has printed nothing for a while.
	IsQuiet bool `json:"quiet,omitempty"`
	// Screen has the last words of an interactive agent.
	Screen transcript.LastWords `json:"screen,omitzero"`
}

// Attention says why a Running task needs the user.
func (a Activity) Attention() Attention {
	switch {
	case !a.IsQuiet:
		return ""
	case a.Screen.IsQuestion:
		return AttendQuestion
	}
	return AttendIdle
}

// ReadActivity takes a run that has said nothing yet to be in its setup.
func ReadActivity(dir statedir.Task) Activity {
	file, err := os.Open(dir.Activity())
	if err != nil {
		return Activity{Phase: InSetup}
	}
	defer file.Close()
	var a Activity
	if err := json.NewDecoder(file).Decode(&a); err != nil {
		return Activity{Phase: InSetup}
	}
	return a
}

// Write overwrites the start of the file, since a rename would wait for the disk at
// each step of a run. Whatever remains of a longer activity lies behind what a reader decodes.
func (a Activity) Write(dir statedir.Task) error {
	file, err := os.OpenFile(dir.Activity(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	return json.NewEncoder(file).Encode(a)
}
