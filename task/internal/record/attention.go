package record

// Attention is why a task needs the user. It is empty if it does not.
type Attention string

// The reasons, as task.Attention describes them.
const (
	AttendQuestion Attention = "question"
	AttendApprove  Attention = "approve"
	AttendDenied   Attention = "denied"
	AttendConflict Attention = "conflict"
	AttendIdle     Attention = "idle"
	AttendFailed   Attention = "failed"
	AttendReview   Attention = "review"
)

// Prospect is what is known of a task's landing.
type Prospect struct {
	HasChanges, IsBlocked, NeedsApproval bool
}

// Attention says why a task needs the user, short of what only its [Activity] tells.
func (r Record) Attention(landing Prospect) Attention {
	var isStuck bool
	//exhaustive:enforce
	switch r.State {
	case Running, Merged:
		return ""
	case Failed, Unchanged:
		isStuck = true
	case Interrupted:
		isStuck = r.Reason != Stopped().Reason
	case Passed, Unchecked, Conflicted:
	}
	// Unchecked work with no attempt is the user's own, and they know of it.
	isFinished := r.State == Passed || (r.State == Unchecked && r.Attempts > 0)

	switch {
	case r.Asks():
		return AttendQuestion
	case r.State == Conflicted, landing.IsBlocked:
		return AttendConflict
	case isStuck && r.State == Interrupted && r.WentSilent:
		return AttendIdle
	case isStuck && len(r.AllDenials()) > 0:
		return AttendDenied
	case isStuck:
		return AttendFailed
	case isFinished && landing.NeedsApproval:
		return AttendApprove
	case isFinished && landing.HasChanges:
		return AttendReview
	}
	return ""
}

// Asks reports whether the agent has ended on a question that the user has yet to answer.
func (r Record) Asks() bool {
	return r.LastWords.IsQuestion && r.State != Running && r.State != Merged && len(r.Inbox) == 0
}
