// Package task runs a task's life: a worktree on a branch of its own, an agent
// and gates under one confinement, and a merge of the tree that passed.
//
// Everything that could execute what a task wrote runs confined, git included.
// Policy and gates come from the user's checkout, never from a task, and each
// call reads them anew. Data is written before the references to it, so after a
// kill at any point no work is lost. [Open] completes a merge that was cut short,
// and the next call on a task completes what was being done to that task.
//
// [Classify] sorts the errors. One that the user can act on has a method
// Hint() string, which gives the next step; find it with [errors.As]. A failure
// of the system, such as a full disk, has none.
//
// This package holds the exported types, and a short function for each use. The
// work is done by the packages below internal, which docs/architecture.md maps.
package task
