package compat

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Account is the user, as the sandbox is to know them.
type Account struct {
	// Name is used only if /etc/passwd lacks the user.
	Name     string
	UID, GID int
	Home     string
}

// WithHome returns the text of /etc/passwd with the account's home in it. Java
// and ssh look there and ignore HOME. A user whom only a directory service knows is added.
func WithHome(passwd string, a Account) string {
	const uidField, homeField, fieldCount = 2, 5, 7
	if strings.ContainsAny(a.Name+a.Home, ":\n") {
		return passwd // the format cannot express these
	}
	uid := strconv.Itoa(a.UID)
	lines := strings.Split(passwd, "\n")
	for i, line := range lines {
		fields := strings.Split(line, ":")
		if len(fields) == fieldCount && fields[uidField] == uid {
			fields[homeField] = a.Home
			lines[i] = strings.Join(fields, ":")
			return strings.Join(lines, "\n")
		}
	}
	entry := []string{cmp.Or(a.Name, "user"), "x", uid, strconv.Itoa(a.GID), "", a.Home, "/bin/sh"}
	return strings.Join(slices.Insert(lines, 0, strings.Join(entry, ":")), "\n")
}

// PrepareRoot is for uid 0, which has no capability in a sandbox. tar takes it
// for all-powerful, and fails when it cannot give files to an archive's owners.
func PrepareRoot(env map[string]string) { appendOptions(env, "TAR_OPTIONS", "--no-same-owner") }
