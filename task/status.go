package task

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/landing"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/workspace"
)

// State is where a task stands.
type State string

// The states.
const (
	Running     = State(record.Running)     // a taskr process is at work on it
	Passed      = State(record.Passed)      // every gate for tasks passed on its files
	Failed      = State(record.Failed)      // setup, the agent or a gate failed
	Unchecked   = State(record.Unchecked)   // no gate has seen its files as they are
	Unchanged   = State(record.Unchanged)   // the agent ran and changed nothing
	Interrupted = State(record.Interrupted) // stopped, killed, or cut off from its model
	Conflicted  = State(record.Conflicted)  // it conflicts with its target, or has conflicts in its files
	Merged      = State(record.Merged)      // its files have landed
)

// Status describes a task as of its last snapshot, but for a running one's attempts and count of files.
// Its files, protected paths and cautions are those of what would land on its target now, as [Project.Diff] shows it.
type Status struct {
	Name     string `json:"name"`
	State    State  `json:"state"`
	Branch   string `json:"branch"`
	Worktree string `json:"worktree"`
	// Base is the commit that the work builds on, Head its last snapshot, and Tree the files of that.
	Base      gitsafe.Hash      `json:"base"`
	Head      gitsafe.Hash      `json:"head"`
	Tree      gitsafe.Hash      `json:"tree"`
	Attempts  int               `json:"attempts"`
	Isolation confine.Isolation `json:"isolation"`
	Gates     []gate.Result     `json:"gates"`
	Denials   []confine.Denial  `json:"denials"`
	Protected []string          `json:"protected"`

	// Reason explains the state, where the gates do not.
	Reason string       `json:"reason,omitempty"`
	Setup  *gate.Result `json:"setup,omitempty"`
	// Setups are the named setups that ran with the gates.
	Setups    []gate.Result `json:"setups,omitempty"`
	Conflicts []string      `json:"conflicts,omitempty"`
	Target    string        `json:"target"`
	// Behind counts the commits that the target has gained since the base.
	Behind  int       `json:"behind"`
	Files   int       `json:"files_changed"`
	Created time.Time `json:"created"`
	// Log is the path of the agent's output.
	Log string `json:"log"`
	// Problem says what is wrong with the task's record or directory.
	Problem string `json:"problem,omitempty"`
	// NoGates says that the task is Unchecked, and that no gate is defined which could check it.
	NoGates bool `json:"no_gates,omitempty"`
	Cautions

	// Commits were made for the work, and have yet to land.
	Commits Commits `json:"commits,omitzero"`
	// Prompt is the first that the task was given. Agent is empty if a command does the work.
	Prompt string `json:"prompt,omitempty"`
	Agent  string `json:"agent,omitempty"`
	// Model is the one that was chosen for the task, or else the one that the agent has named.
	Model string `json:"model,omitempty"`
	// LastMessage is what a preset last said to the user, up to 64 KiB of it.
	LastMessage string     `json:"last_message,omitempty"`
	Usage       TokenUsage `json:"usage,omitzero"`
	// MaxTokens is the limit that the last run had, if any.
	MaxTokens int64 `json:"max_tokens,omitempty"`

	// After names the task that it builds on, until that has landed. Its files and cautions are then those of its own part.
	After string `json:"after,omitempty"`
	// Held says that it has not begun, since that task has yet to pass.
	Held bool `json:"held,omitempty"`
	// Group is the name that [Project.StartTries] was given.
	Group string `json:"group,omitempty"`
	// Proposed names the branches that it has been put on for pull requests, until the target has that work.
	Proposed []string `json:"proposed,omitempty"`
	// Lines counts those that it adds and removes. Only [Project.Compare] sets it.
	Lines int `json:"lines_changed,omitempty"`

	Activity
	// Repository is the checkout that the task was started in. Only [Account.ListAll] sets it.
	Repository string `json:"repository,omitempty"`
	// HasOtherTarget says that Target is not the branch of the checkout in which the project was opened.
	HasOtherTarget bool `json:"-"`
}

// TokenUsage is what a task has used its model for, over all its runs.
type TokenUsage struct {
	// InputTokens include those that came from a cache, and OutputTokens those of reasoning.
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// CostUSD is zero unless the agent has reported a cost.
	CostUSD float64 `json:"cost_usd,omitempty"`
	// CostIsPartial means that CostUSD leaves out some of the tokens, such as those of an interrupted run.
	CostIsPartial bool `json:"cost_is_partial,omitempty"`
}

// export gives a status its public form, in which a list that is always shown is never nil.
func (op *operation) export(s workspace.Status, plan landing.Plan) Status {
	r := s.Record
	dir := op.state.Task(r.Name)
	used := r.Transcript.Usage
	status := Status{
		Name:      r.Name,
		State:     State(s.State()),
		Branch:    history.ShortName(r.Branch()),
		Worktree:  dir.Work(),
		Base:      r.Start,
		Head:      r.Head,
		Tree:      r.Tree,
		Attempts:  r.Attempts,
		Isolation: r.Isolation,
		Gates:     append([]gate.Result{}, r.Gates...),
		Denials:   r.AllDenials(),
		Protected: append([]string{}, plan.Protected...),
		Reason:    r.Reason,
		Setup:     r.Setup,
		Setups:    r.Setups,
		Conflicts: r.ConflictPaths(),
		Target:    history.ShortName(r.Target),
		Behind:    plan.Behind,
		Files:     len(plan.Changed),
		Created:   r.Created,
		Log:       dir.AgentLog(),
		Problem:   s.Problem,
		NoGates:   r.State == record.Unchecked && op.settings.LacksGates(op.tasks.Origin(r), gate.OnTask),
		Cautions:  exportCautions(plan),

		Commits:     exportCommits(plan.Own),
		Prompt:      cmp.Or(r.Prompt, r.Unsent),
		Agent:       r.Agent,
		Model:       r.ModelAtWork(),
		LastMessage: r.Transcript.LastMessage,
		Usage:       TokenUsage{InputTokens: used.Input, OutputTokens: used.Output, CostUSD: used.Cost, CostIsPartial: r.Transcript.CostIsPartial()},
		MaxTokens:   r.MaxTokens,

		After: plan.Parent,
		Held:  r.After.IsWaiting,
		Group: r.Group,

		HasOtherTarget: r.Target != "" && r.Target != op.branch(),
	}
	for _, proposal := range r.Proposals {
		if branch := history.ShortName(proposal.Ref); !slices.Contains(status.Proposed, branch) {
			status.Proposed = append(status.Proposed, branch)
		}
	}
	status.addActivity(s, dir)
	return status
}

// describe gives each status its plan.
func (op *operation) describe(ctx context.Context, found ...workspace.Status) []Status {
	all := make([]Status, len(found))
	for i, preview := range landing.Previews(ctx, op.tasks, recordsOf(found)) {
		all[i] = op.exportPreview(found[i], preview)
	}
	return all
}

func recordsOf(found []workspace.Status) []record.Record {
	records := make([]record.Record, len(found))
	for i, status := range found {
		records[i] = status.Record
	}
	return records
}

func (op *operation) exportPreview(s workspace.Status, preview landing.Preview) Status {
	s.Record = preview.Record
	if preview.Err != nil && s.Problem == "" {
		s.Problem = preview.Err.Error()
	}
	return op.export(s, preview.Plan)
}

// placeholder stands in for a task of which only the name is known.
func placeholder(name string) Status {
	return Status{
		Name:      name,
		State:     Interrupted,
		Branch:    history.ShortName(statedir.Branch(name)),
		Gates:     []gate.Result{},
		Denials:   []confine.Denial{},
		Protected: []string{},
	}
}

// statusOf describes the record that a call ended with. An empty record gives an empty status.
func (op *operation) statusOf(ctx context.Context, r record.Record) Status {
	if r.Name == "" {
		return Status{}
	}
	return op.describe(ctx, op.tasks.Describe(r))[0]
}
