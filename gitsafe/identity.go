package gitsafe

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/taskr-dev/taskr/gitsafe/internal/config"
)

// A role is a part that a person plays in a commit. Each has its own
// environment variables and its own section of the configuration.
type role string

const (
	author    role = "author"
	committer role = "committer"
)

// signature returns the user's identity in a role, with the current time.
func (r *Repo) signature(who role) object.Signature {
	return object.Signature{
		Name:  cmp.Or(r.identityField(who, "name"), "taskr"),
		Email: cmp.Or(r.identityField(who, "email"), "taskr@localhost"),
		When:  time.Now(),
	}
}

// identityField returns the user's name or email from where git takes it,
// without the characters that would break a signature's line.
func (r *Repo) identityField(who role, field string) string {
	value := cmp.Or(
		r.env[strings.ToUpper(fmt.Sprintf("GIT_%s_%s", who, field))],
		r.config.Values[fmt.Sprintf("%s.%s", who, field)],
		r.config.Values["user."+field],
	)
	value = strings.NewReplacer("<", "", ">", "", "\n", "", "\x00", "").Replace(value)
	return strings.TrimSpace(value)
}

// IdentityConfig returns a git configuration that holds only the user's name and address.
func (r *Repo) IdentityConfig() string {
	user := r.signature(author)
	return fmt.Sprintf("[user]\n\tname = %s\n\temail = %s\n", config.Quote(user.Name), config.Quote(user.Email))
}
