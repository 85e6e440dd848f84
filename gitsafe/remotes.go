package gitsafe

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe/internal/config"
)

// remotesName is the file in .git/taskr that gives the user's git in a task the repository's remotes.
const remotesName = "remotes"

// remotesConfig returns, as configuration, the repository's remotes and what its
// branches follow. It holds no credential, and nothing that names a program.
func (r *Repo) remotesConfig() string {
	var text strings.Builder
	section := ""
	r.readOwnConfig(func(key, value string) {
		first := strings.IndexByte(key, '.')
		last := strings.LastIndexByte(key, '.')
		if first == last {
			return
		}
		kind, name, variable := key[:first], key[first+1:last], key[last+1:]
		switch kind + "." + variable {
		case "remote.url", "remote.pushurl", "branch.remote", "branch.pushremote":
			value = r.publicAddress(value, kind == "remote")
		case "remote.fetch", "remote.tagopt", "branch.merge":
		default:
			return
		}
		if value == "" {
			return
		}
		if header := fmt.Sprintf("[%s %s]\n", kind, config.Quote(name)); header != section {
			section = header
			text.WriteString(header)
		}
		fmt.Fprintf(&text, "\t%s = %s\n", variable, config.Quote(value))
	})
	return text.String()
}

// readOwnConfig shows assign what the repository's own file sets.
func (r *Repo) readOwnConfig(assign func(key, value string)) {
	own := config.Config{Values: map[string]string{}, Home: r.config.Home, GitDir: r.GitDir, Branch: r.config.Branch, OnValue: assign}
	own.Load(r.commonPath("config"))
}

// publicAddress returns an address in a form that means the same in any directory and
// holds no secret, or "". Unless isAddress is set, it may also be a remote's name.
func (r *Repo) publicAddress(address string, isAddress bool) string {
	address = r.withoutShorthand(address)
	beforeSlash, _, _ := strings.Cut(address, "/")
	switch {
	case strings.Contains(beforeSlash, "::"):
		return "" // a helper's address, which for ext:: is a command
	case strings.Contains(address, "://"):
		return withoutSecrets(address)
	case strings.Contains(beforeSlash, ":"), filepath.IsAbs(address), strings.HasPrefix(address, "~"), !isAddress:
		return address
	}
	return filepath.Join(r.mainRootOrGitDir(), address)
}

func (r *Repo) mainRootOrGitDir() string {
	if root := r.mainRoot(); root != "" {
		return root
	}
	return r.CommonDir
}

// withoutShorthand applies the longest url.BASE.insteadOf that matches.
func (r *Repo) withoutShorthand(address string) string {
	expanded := address
	longest := 0
	for key, shorthand := range r.config.Values {
		base, isRule := strings.CutSuffix(key, ".insteadof")
		rest, matches := strings.CutPrefix(address, shorthand)
		// An address that stands by itself stays, or the user's git would rewrite it twice.
		if isRule && matches && len(shorthand) > longest && !strings.Contains(address, "://") {
			expanded = strings.TrimPrefix(base, "url.") + rest
			longest = len(shorthand)
		}
	}
	return expanded
}

// withoutSecrets keeps a user's name only for ssh. Elsewhere it is often a token.
func withoutSecrets(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	name := parsed.User.Username()
	parsed.User = nil
	if name != "" && strings.Contains(parsed.Scheme, "ssh") {
		parsed.User = url.User(name)
	}
	parsed.RawQuery = ""
	parsed.Fragment = ""
	return parsed.String()
}

// writeRemotes keeps the remotes of the tasks' directories in step with the repository's.
func (r *Repo) writeRemotes() error {
	path := filepath.Join(r.taskrDir(), remotesName)
	text := "# Written by taskr, which replaces any change.\n" + r.remotesConfig()
	if readOptional(path) == text {
		return nil
	}
	return r.replaceFile(path, text)
}

// PushRemote names the remote to which git pushes a branch.
func (r *Repo) PushRemote(branch string) string {
	values := r.config.Values
	section := "branch." + shortBranchName(branch)
	return cmp.Or(values[section+".pushremote"], values["remote.pushdefault"], values[section+".remote"], r.DefaultRemote())
}

// DefaultRemote names the remote that git takes for a branch that follows none: the only one, or else origin.
func (r *Repo) DefaultRemote() string {
	if names := r.Remotes(); len(names) == 1 {
		return names[0]
	}
	return "origin"
}

// Remotes returns their names, sorted.
func (r *Repo) Remotes() []string {
	var names []string
	for key := range r.config.Values {
		rest, isRemote := strings.CutPrefix(key, "remote.")
		if name, isAddress := strings.CutSuffix(rest, ".url"); isRemote && isAddress {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
