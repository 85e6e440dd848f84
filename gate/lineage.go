package gate

// Lineage says where the tree under test comes from. The zero value is for a
// tree of the caller's own, of whose history nothing is known.
//
// Gates share a checkout and a home, so any code in a tree can shape any pass
// that is made there, whatever the gate's inputs are. That is why a pass counts
// for another tree only if its own tree was the caller's.
type Lineage struct {
	// Foreign marks a tree with code that the caller has not accepted, such as a
	// task's. Outside its checkout, its passes count for that very tree alone.
	Foreign bool
	// BaseTree is the tree of Request.Base. Its passes count too, if Accepted agrees.
	BaseTree string
	// Accepted, if set, reports whether an earlier tree holds only the caller's own code.
	Accepted func(tree string) bool

	// Commit is what the checkout's history leads back from. It is empty if that is the base.
	Commit string
	// SingleCommit, if set, reports whether the change since the base is one commit.
	SingleCommit func() bool

	// Related lists other trees that the gates' definitions were written for. A
	// pattern of Inputs that matches there, and not in this tree, is no mistake.
	Related []func() ([]File, map[string]Link, error)
}

func (l Lineage) accepts(tree string) bool {
	return l.Accepted == nil || l.Accepted(tree)
}

func (l Lineage) isSingleCommit() bool {
	return l.SingleCommit != nil && l.SingleCommit()
}
