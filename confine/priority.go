package confine

import "github.com/taskr-dev/taskr/confine/internal/stage"

// LowerPriority has this whole process and its sandboxes give way to the user's
// other programs, for the CPU and the disk. It cannot be undone.
func LowerPriority() error { return stage.LowerPriority() }
