package gitsafe

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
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
		Email: cmp.Or(r.identityField(who, "email"), plain(r.env["EMAIL"]), "taskr@localhost"),
		When:  time.Now(),
	}
}

// Author returns "Name <address>" of the author of new commits.
func (r *Repo) Author() string {
	user := r.signature(author)
	return user.String()
}

// identityField returns the user's name or email from where git takes it.
func (r *Repo) identityField(who role, field string) string {
	value := cmp.Or(
		r.env[strings.ToUpper(fmt.Sprintf("GIT_%s_%s", who, field))],
		r.config.Values[fmt.Sprintf("%s.%s", who, field)],
		r.config.Values["user."+field],
	)
	return plain(value)
}

// plain drops the characters that would break a signature's line.
func plain(field string) string {
	return strings.TrimSpace(strings.NewReplacer("<", "", ">", "", "\n", "", "\x00", "").Replace(field))
}

// IdentityConfig returns a git configuration that holds only the user's name and address.
func (r *Repo) IdentityConfig() string {
	section := func(name string, user object.Signature) string {
		return fmt.Sprintf("[%s]\n\tname = %s\n\temail = %s\n", name, config.Quote(user.Name), config.Quote(user.Email))
	}
	writes := r.signature(author)
	commits := r.signature(committer)
	if commits.String() == writes.String() {
		return section("user", writes)
	}
	return section("user", writes) + section("committer", commits)
}

// loadIdentityFromEnvironment takes, of the configuration that variables hold, what says who commits and how they sign.
func (r *Repo) loadIdentityFromEnvironment() {
	config.FromEnvironment(r.env, func(key, value string) {
		section, _, _ := strings.Cut(key, ".")
		if slices.Contains([]string{"user", "author", "committer", "commit", "gpg"}, section) {
			r.config.Values[key] = value
		}
	})
}

// EnteredAs returns the name, with its links, under which the user's shell is in the root
// of the checkout. It is empty if that is the root's own name, or the shell is elsewhere.
func (r *Repo) EnteredAs() string {
	entered := r.env["PWD"]
	if entered == r.Root || !filepath.IsAbs(entered) || realPath("", entered) != r.Root {
		return ""
	}
	return entered
}
