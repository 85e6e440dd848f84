package task

import (
	"context"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/history"
)

// Undone is a landing that [Project.Undo] has taken back.
type Undone struct {
	Name string `json:"name"`
	// Branch has moved From the landing To where it was before. If the landing had made it, To is zero and it is gone.
	Branch string       `json:"branch"`
	From   gitsafe.Hash `json:"from"`
	To     gitsafe.Hash `json:"to"`
	// Task is nil if it was a plain branch that had landed.
	Task *Status `json:"task,omitempty"`
}

// Undo takes back the last landing, or with a name the last of that task or branch. The user's
// edits stay, and the task is as it was before; one that was removed comes back. If the
// landing is no longer its branch's tip, Undo is refused, and the hint has the git command that reverts it.
func (p *Project) Undo(ctx context.Context, name string) (Undone, error) {
	op, err := p.begin()
	if err != nil {
		return Undone{}, err
	}
	result, err := op.queue().Undo(ctx, name)
	undone := Undone{Name: result.Name, Branch: history.ShortName(result.Landing.Ref), From: result.Landing.Commit, To: result.Landing.From}
	if result.Record.Name != "" {
		undone.Task = new(op.statusOf(ctx, result.Record))
	}
	return undone, err
}
