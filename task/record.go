package task

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
)

const formatVersion = 1

// State is where a task stands.
type State string

// The states.
const (
	Running     State = "running"
	Passed      State = "passed"
	Failed      State = "failed"
	Unchecked   State = "unchecked" // no gate has seen its files as they are
	Unchanged   State = "unchanged"
	Interrupted State = "interrupted"
	Conflicted  State = "conflicted"
	Merged      State = "merged"
)

// A record is a task's record.json.
type record struct {
	Version int       `json:"version"`
	Name    string    `json:"name"`
	State   State     `json:"state"`
	Reason  string    `json:"reason,omitempty"`
	Created time.Time `json:"created"`
	// Checkout and GitDir are where it was started, and Target the branch that was checked out there.
	Checkout string `json:"checkout"`
	GitDir   string `json:"git_dir"`
	Target   string `json:"target"`

	Base gitsafe.Hash `json:"base"`
	Head gitsafe.Hash `json:"head"`
	Tree gitsafe.Hash `json:"tree"`
	// StartTree is what an agent has to differ from.
	StartTree gitsafe.Hash `json:"start_tree"`
	// Private is the private git directory's HEAD, as last seen.
	Private gitsafe.Hash `json:"private,omitzero"`
	// Draft is a commit that the next snapshot replaces instead of following.
	Draft gitsafe.Hash `json:"draft,omitzero"`
	// Pending is a commit whose files are being written.
	Pending gitsafe.Hash `json:"pending,omitzero"`
	// Landing is under way, and Landed is the last one that was completed.
	Landing   landed     `json:"landing,omitzero"`
	Landed    landed     `json:"landed,omitzero"`
	Conflicts []conflict `json:"conflicts,omitempty"`
	Copied    []string   `json:"copied,omitempty"`
	SetupKey  string     `json:"setup_key,omitempty"`

	Entry   entry    `json:"entry,omitzero"`
	Agent   string   `json:"agent,omitempty"`
	Command []string `json:"command,omitempty"`
	Prompt  string   `json:"prompt,omitempty"`
	// Unsent is a follow-up that the agent has not yet worked through.
	Unsent string `json:"unsent,omitempty"`
	// Conversation is set once the agent has one to continue, and AgentDone from its end to that of the gates.
	Conversation bool `json:"conversation,omitempty"`
	AgentDone    bool `json:"agent_done,omitempty"`
	Attempts     int  `json:"attempts"`

	Isolation confine.Isolation `json:"isolation"`
	Gates     []gate.Result     `json:"gates,omitempty"`
	Setup     *gate.Result      `json:"setup,omitempty"`
	Denials   []confine.Denial  `json:"denials,omitempty"`
	Protected []string          `json:"protected,omitempty"`
	Files     int               `json:"files"`
}

// A conflict is a path that a sync left for the agent or the user to decide.
type conflict struct {
	Path    string       `json:"path"`
	Blob    gitsafe.Hash `json:"blob"`
	Markers bool         `json:"markers"`
}

var errDamaged = errors.New("is damaged")

func readRecord(dir string) (r record, err error) {
	path := dir + "/record.json"
	data, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(data, &r)
	if r.Version > formatVersion {
		return r, usage(fmt.Sprintf("%s has format %d, and this taskr reads up to %d", path, r.Version, formatVersion), "upgrade taskr")
	}
	if err != nil || r.Version < 1 || gitsafe.CheckBranchName(r.Name) != nil || r.Head.IsZero() || r.Base.IsZero() {
		return record{}, fmt.Errorf("the record %s %w; `taskr rm` keeps the task's branch and files, and `taskr restore` then gives them a new record", path, errDamaged)
	}
	return r, nil
}

func (r *record) write(dir string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return replaceFile(dir+"/record.json", data, 0o600)
}

func replaceFile(path string, data []byte, mode os.FileMode) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-")
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Chmod(mode), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		os.Remove(draft.Name())
	}
	return err
}

func slug(name string) string {
	plain := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' {
			return r
		}
		return '-'
	}, name)
	return plain[:min(len(plain), 48)]
}

// idOf names a task's directory. No two names share one, since a plain name has no dot.
func idOf(name string) string {
	if slug(name) == name {
		return name
	}
	return fmt.Sprintf("%s.%.4x", slug(name), sha256.Sum256([]byte(name)))
}

func branchOf(name string) string { return "refs/heads/taskr/" + name }

func short(ref string) string { return strings.TrimPrefix(ref, "refs/heads/") }
