package attempt

import (
	"cmp"
	"fmt"

	"github.com/taskr-dev/taskr/task/internal/transcript"
)

// maxTokens is how many the task may use over all its runs, or zero for any number. A plain command uses none.
func (l *loop) maxTokens() int64 {
	if l.worker.session == nil {
		return 0
	}
	return cmp.Or(l.work.MaxTokens, l.config.MaxTokens())
}

func (l *loop) isOverBudget(used transcript.Usage) bool {
	return l.maxTokens() > 0 && used.Tokens() >= l.maxTokens()
}

// budgetTrouble says why the agent may not go on, or returns "".
func (l *loop) budgetTrouble() string {
	used := l.task.Record().Transcript.Usage
	if !l.isOverBudget(used) {
		return ""
	}
	return fmt.Sprintf("it has used %d tokens, and its limit is %d", used.Tokens(), l.maxTokens())
}
