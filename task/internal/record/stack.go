package record

import (
	"time"

	"github.com/taskr-dev/taskr/gitsafe"
)

// After says which other task a task builds on. The zero value means none.
type After struct {
	// Name is the parent's, and Created tells that from a later task of the same name.
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Base is the last commit that the task took from its parent, or from the target once that had the parent.
	// The task's own part lies above it, and nothing below it ever lands with the task.
	Base gitsafe.Hash `json:"base"`
	// Landings is how many the parent has to have had before Base is among what has landed.
	Landings int `json:"landings,omitempty"`
	// IsWaiting is set until the parent has passed, and the task has got its work.
	IsWaiting bool `json:"waiting,omitempty"`
}

// IsParent reports whether a record is the parent's.
func (a After) IsParent(r Record) bool { return r.Name == a.Name && r.Created.Equal(a.Created) }

// Expect says that the task builds on all that its parent has by now.
func (a *After) Expect(parent Record) {
	a.Landings = len(parent.Landings)
	if parent.State != Merged {
		a.Landings++
	}
}

// ParentsFirst orders some things so that each follows its parent, and is otherwise in its place.
func ParentsFirst[T any](items []T, names func(T) (own, parent string)) []T {
	places := map[string]int{}
	for i, item := range items {
		own, _ := names(item)
		places[own] = i
	}
	var ordered []T
	isPlaced := map[int]bool{}
	var place func(i int)
	place = func(i int) {
		if isPlaced[i] {
			return
		}
		isPlaced[i] = true
		if _, parent := names(items[i]); parent != "" {
			if at, isAmong := places[parent]; isAmong {
				place(at)
			}
		}
		ordered = append(ordered, items[i])
	}
	for i := range items {
		place(i)
	}
	return ordered
}
