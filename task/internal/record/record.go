// Package record is a task's record.json, and every change of a task's state.
//
// A change is a method that does nothing but set fields: transitions.go has those
// of a run and a snapshot, sync.go and landings.go the others, and states.go says what
// each state means. No other package assigns State. Package workspace saves a record,
// under its lock.
package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/message"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/transcript"
)

// formatVersion rises when a field changes its meaning. A new field whose zero
// value is right for older records needs no new version.
const formatVersion = 1

// Record is what is known of a task. The JSON names are stored state.
type Record struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	State   State  `json:"state"`
	// Reason explains the state, where the gates do not.
	Reason  string    `json:"reason,omitempty"`
	Created time.Time `json:"created"`
	// Checkout and GitDir are where the task was started.
	Checkout string `json:"checkout"`
	GitDir   string `json:"git_dir"`
	// EnteredAs is the name with links under which the user had come to Checkout, if any. git's includeIf may go by that.
	EnteredAs string `json:"entered_as,omitempty"`
	// Target is the full name of the branch to land on, or empty if HEAD was detached.
	Target string `json:"target"`
	After  After  `json:"after,omitzero"`
	// Group is the name under which it was started as one of several tries.
	Group string `json:"group,omitempty"`

	// Start is the commit that the work builds on: where the task began, what its
	// last sync brought in, what it was rebased onto, or its own last commit that landed.
	Start gitsafe.Hash `json:"base"`
	// Head is the tip of the task's branch at the last snapshot, and Tree is its tree.
	Head gitsafe.Hash `json:"head"`
	Tree gitsafe.Hash `json:"tree"`
	// StartTree is what the agent was given. It has changed nothing while Tree equals that.
	StartTree gitsafe.Hash `json:"start_tree"`
	// SandboxHead is HEAD of the sandbox's git directory, as last seen.
	SandboxHead gitsafe.Hash `json:"private,omitzero"`
	// SandboxTarget is where the target was when that directory last got a copy of it.
	SandboxTarget gitsafe.Hash `json:"private_target,omitzero"`
	// Unfinished is what git in the sandbox is in the middle of.
	Unfinished Unfinished `json:"unfinished,omitzero"`
	// Origins says where the branch's commits came from. It is nil in the records of the first release.
	Origins *history.Origins `json:"origins,omitempty"`
	// Draft is a snapshot of unfinished work. The next snapshot replaces it instead of following it.
	Draft gitsafe.Hash `json:"draft,omitzero"`
	// Pending is a commit whose files are being written. After a kill, the next command writes them.
	Pending gitsafe.Hash `json:"pending,omitzero"`
	// Landing is under way, and Landed is the last one that was completed.
	Landing history.Landing `json:"landing,omitzero"`
	Landed  history.Landing `json:"landed,omitzero"`
	// Landings has an item for each that led up to Landed, oldest first.
	Landings []BeforeLanding `json:"landings,omitempty"`
	// Proposals went onto branches for pull requests, oldest first. The target does not have them yet.
	Proposals []history.Landing `json:"proposals,omitempty"`
	// Searched is a tip of the target up to which the work has been looked for there.
	Searched gitsafe.Hash `json:"searched,omitzero"`
	// Conflicts are what the last sync left to be resolved. Until they are, BeforeSync is set.
	Conflicts  []Conflict  `json:"conflicts,omitempty"`
	BeforeSync *BeforeSync `json:"before_sync,omitempty"`
	// OpenRebase is set from a sync that rebased with conflicts until the first snapshot without them.
	OpenRebase *OpenRebase `json:"open_rebase,omitempty"`
	// Copied lists the ignored files that the worktree has been given from the checkout,
	// and the files that their content has turned up in since.
	Copied []string `json:"copied,omitempty"`
	// CopiedBlobs has the size of that content, by the name that it would have as a blob.
	CopiedBlobs map[gitsafe.Hash]int64 `json:"copied_blobs,omitempty"`
	// SetupKey has a word for each setup that has run in the worktree: a digest of it and its inputs.
	SetupKey string `json:"setup_key,omitempty"`

	Entry BatchEntry `json:"entry,omitzero"`
	// Agent names who works on the task, unless Command does the work.
	Agent   string   `json:"agent,omitempty"`
	Command []string `json:"command,omitempty"`
	Prompt  string   `json:"prompt,omitempty"`
	// Model is the one that was chosen for the task. Without it the agent chooses.
	Model string `json:"model,omitempty"`
	// PausedAgent is the one whose place Command has taken. Model and the conversation are kept for it.
	PausedAgent string `json:"paused_agent,omitempty"`
	// AgentMissedMessages is set once Command has taken messages that this agent's conversation lacks.
	AgentMissedMessages bool `json:"agent_missed_messages,omitempty"`
	// FollowUps are the user's later messages that the agent has worked through, oldest first.
	FollowUps []string `json:"follow_ups,omitempty"`
	// Unsent holds the messages that it has not yet worked through.
	Unsent string `json:"unsent,omitempty"`
	// Inbox holds those that were sent during a run, and that the run has not yet taken.
	Inbox []string `json:"inbox,omitempty"`
	// AtLastMessage is where the work stood when the agent last got a follow-up.
	AtLastMessage Position `json:"at_last_message,omitzero"`
	// Interactive is set while a run's agent is, or is about to be, on a terminal.
	Interactive bool `json:"interactive,omitempty"`
	// Flags are those of the last run that a message keeps when it resumes the task.
	Flags Flags `json:"flags,omitzero"`
	// PromptGiven says that an interactive agent has had the first prompt.
	PromptGiven bool `json:"prompt_given,omitempty"`
	// Round is set while the agent or a fix makes changes. It labels their snapshot.
	Round message.Round `json:"round,omitzero"`
	// LastWords are those of the agent's last turn.
	LastWords transcript.LastWords `json:"last_words,omitzero"`
	// AgentOverrun is the limit at which the agent's last turn failed.
	AgentOverrun confine.Overrun `json:"agent_overrun,omitzero"`
	// WentSilent says that the last run was interrupted by its idle timeout.
	WentSilent bool `json:"went_silent,omitempty"`
	// Conversation is set once the agent has one to continue.
	Conversation bool `json:"conversation,omitempty"`
	// AgentDone is set from the end of the agent to the end of the gates, so that a resume can skip the agent.
	AgentDone bool `json:"agent_done,omitempty"`
	// AgentOwesWork is set from the start of a run until the agent ends well.
	AgentOwesWork bool `json:"agent_owes_work,omitempty"`
	Attempts      int  `json:"attempts"`
	// Transcript is what the agent has reported. It is saved while the agent runs.
	Transcript transcript.Summary `json:"transcript,omitzero"`
	// MaxTokens is the limit that the last run had, if any.
	MaxTokens int64 `json:"max_tokens,omitempty"`

	// Isolation is the one under which Gates and Setup ran. They are results for Tree.
	Isolation confine.Isolation `json:"isolation"`
	Gates     []gate.Result     `json:"gates,omitempty"`
	Setup     *gate.Result      `json:"setup,omitempty"`
	Setups    []gate.Result     `json:"setups,omitempty"`
	// Denials are what the sandbox refused the agent.
	Denials []confine.Denial `json:"denials,omitempty"`
}

// Flags are what the user asked of a run, apart from the settings.
type Flags struct {
	Timeout     time.Duration `json:"timeout,omitempty"`
	IdleTimeout time.Duration `json:"idle_timeout,omitempty"`
	MaxTokens   int64         `json:"max_tokens,omitempty"`
	// NeedsTerminal says that the task's command was run with -i.
	NeedsTerminal bool `json:"needs_terminal,omitempty"`
}

// Position is the Head and the Start that a task once had.
type Position struct {
	Head  gitsafe.Hash `json:"head"`
	Start gitsafe.Hash `json:"base"`
}

// Conflict is a path that a sync, or git in the sandbox, left for the agent or the user to decide.
type Conflict struct {
	Path string `json:"path"`
	// Blob is the content that it wrote.
	Blob gitsafe.Hash `json:"blob"`
	// Markers is false where git could write none, as for a binary or a deleted file.
	Markers bool `json:"markers"`
	// Ours and Theirs are the labels behind the markers. The first release did not note them.
	Ours   string `json:"ours,omitempty"`
	Theirs string `json:"theirs,omitempty"`
	// OwnMarkers counts the lines that look like those markers and belong to the file.
	OwnMarkers int `json:"own_markers,omitempty"`
	// Versions are what a sync had to join. The user's git finds them in its index.
	Versions history.Versions `json:"versions,omitzero"`
}

// BatchEntry is the table of a batch file that a task last ran for.
type BatchEntry struct {
	File   string `json:"file"`
	Digest string `json:"digest"`
}

// New returns the record of a task that is begun in a checkout, and has no commit yet.
func New(name string, checkout *gitsafe.Repo, isolation confine.Isolation, now time.Time) Record {
	return Record{
		Version:   formatVersion,
		Name:      name,
		State:     Unchecked,
		Created:   now.UTC(),
		Checkout:  checkout.Root,
		GitDir:    checkout.GitDir,
		EnteredAs: checkout.EnteredAs(),
		Target:    checkout.Branch(),
		Isolation: isolation,
		Origins:   &history.Origins{},
	}
}

// Clone returns a copy that can be changed without changing r.
func (r Record) Clone() Record {
	r.Conflicts = slices.Clone(r.Conflicts)
	r.Landings = slices.Clone(r.Landings)
	r.Proposals = slices.Clone(r.Proposals)
	r.Copied = slices.Clone(r.Copied)
	r.CopiedBlobs = maps.Clone(r.CopiedBlobs)
	r.FollowUps = slices.Clone(r.FollowUps)
	r.Inbox = slices.Clone(r.Inbox)
	r.Gates = slices.Clone(r.Gates)
	r.Origins = r.Origins.Clone()
	return r
}

// ErrDamaged means that a task's directory has no record that can be read.
var ErrDamaged = errors.New("is damaged")

// Read returns the record in a task's directory.
func Read(dir statedir.Task) (Record, error) {
	data, err := os.ReadFile(dir.Record())
	if err != nil {
		return Record{}, err
	}
	var r Record
	err = json.Unmarshal(data, &r)
	// A newer format may well fail to decode, and is not damaged for that.
	if r.Version > formatVersion {
		text := fmt.Sprintf("%s has format %d, and this taskr reads up to %d", dir.Record(), r.Version, formatVersion)
		return Record{}, problem.Usage(text, "upgrade taskr")
	}
	if err != nil || !r.isComplete() {
		const remedy = "`taskr rm` keeps the task's branch and files, and `taskr restore` then gives them a new record"
		return Record{}, fmt.Errorf("the record %s %w; %s", dir.Record(), ErrDamaged, remedy)
	}
	return r, nil
}

func (r Record) isComplete() bool {
	return r.Version >= 1 && gitsafe.CheckBranchName(r.Name) == nil && !r.Head.IsZero() && !r.Start.IsZero()
}

// Write replaces the record in a task's directory.
func (r Record) Write(dir statedir.Task) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return fmt.Errorf("encode the record of %s: %w", r.Name, err)
	}
	return statedir.WriteFile(dir.Record(), data, 0o600)
}

// Placeholder stands in for a task whose record cannot be read, or was never written.
func Placeholder(name string) Record { return Record{Name: name, State: Interrupted} }
