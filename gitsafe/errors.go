package gitsafe

// RepoError means that a repository, name or revision cannot be used.
type RepoError struct {
	// Problem says what is wrong, and Remedy what the user can do about it.
	Problem, Remedy string
}

func (e *RepoError) Error() string { return e.Problem }

// Hint gives the next step.
func (e *RepoError) Hint() string { return e.Remedy }

// ConflictError means that going on would overwrite somebody's work.
type ConflictError struct {
	// Problem says what is in the way, and Remedy what the user can do about it.
	Problem, Remedy string
	// Moved is set if a ref no longer had the expected value.
	Moved bool
}

func (e *ConflictError) Error() string { return e.Problem }

// Hint gives the next step.
func (e *ConflictError) Hint() string { return e.Remedy }
