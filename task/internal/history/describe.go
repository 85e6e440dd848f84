package history

import (
	"fmt"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

// maxListed is how many commits a [Listing] names.
const maxListed = 20

// Listing names some commits for people.
type Listing struct {
	Count  int     `json:"count"`
	Newest []Named `json:"newest"`
}

// Named is a commit and the first line of its message.
type Named struct {
	Hash    gitsafe.Hash `json:"hash"`
	Subject string       `json:"subject"`
}

// List describes commits, which are given newest first.
func List(store *gitsafe.Store, commits []gitsafe.Hash) (Listing, error) {
	listing := Listing{Count: len(commits)}
	for _, hash := range commits[:min(len(commits), maxListed)] {
		commit, err := Read(store, hash)
		if err != nil {
			return Listing{}, err
		}
		subject, _, _ := strings.Cut(commit.Message, "\n")
		listing.Newest = append(listing.Newest, Named{Hash: hash, Subject: fmt.Sprintf("%.100s", subject)})
	}
	return listing, nil
}

// ListOnly describes the commits that tip contains and none of the others does.
func ListOnly(store *gitsafe.Store, tip gitsafe.Hash, others ...gitsafe.Hash) (Listing, error) {
	commits, err := Only(store, tip, others...)
	if err != nil {
		return Listing{}, err
	}
	return List(store, commits)
}

// Amount is "1 commit" or "2 commits".
func (l Listing) Amount() string {
	if l.Count == 1 {
		return "1 commit"
	}
	return fmt.Sprintf("%d commits", l.Count)
}

// String names the first few on one line.
func (l Listing) String() string {
	const shown = 5
	var parts []string
	for _, commit := range l.Newest[:min(len(l.Newest), shown)] {
		parts = append(parts, fmt.Sprintf("%.12s %q", commit.Hash, commit.Subject))
	}
	if l.Count > shown {
		parts = append(parts, fmt.Sprintf("and %d more", l.Count-shown))
	}
	return strings.Join(parts, ", ")
}
