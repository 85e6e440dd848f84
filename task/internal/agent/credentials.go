package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// What `taskr login` keeps for an agent.
const (
	keyExtension = ".key"
	// A login has a directory of its own, since an agent renews it by renaming a new file, under a lock beside it.
	loginExtension = ".shared"
	// The first release kept just the file.
	oldLoginExtension = ".login"
)

const storedKeySource = "`taskr login`"

// A subscription is a login in a file, which the agent rewrites as it renews its token.
type subscription struct {
	// onHost returns where the agent keeps the file outside taskr.
	onHost func(Host) string
	// inState is where it looks for it in a sandbox, below its state directory.
	inState string
	// hosts are those that it must reach to use and renew the login.
	hosts []string
}

// storedKey returns the key that `taskr login` saved.
func (s *Session) storedKey() (key variable, found bool) {
	data, err := os.ReadFile(s.own.host.stored(s.Name, keyExtension))
	if err != nil {
		return variable{}, false
	}
	return variable{value: string(data), source: storedKeySource}, true
}

// KeyRemedy says how to replace the key that goes to [Session.Upstream].
func (s *Session) KeyRemedy() string {
	if len(s.routes) == 0 || s.routes[0].key.source == "" {
		return "set one up for the agent"
	}
	source := s.routes[0].key.source
	if source == storedKeySource {
		return "store a new one with `taskr login " + s.Name + "`"
	}
	return "it comes from " + source + ", so set a new one there"
}

// findKey prefers a variable to the stored key.
func (s *Session) findKey(variables ...string) (key variable, found bool) {
	if key, found := s.own.firstSet(variables...); found {
		return key, true
	}
	return s.storedKey()
}

func (s *Session) hasStoredLogin() bool {
	for _, extension := range []string{loginExtension, oldLoginExtension} {
		if _, err := os.Lstat(s.own.host.stored(s.Name, extension)); err == nil {
			return s.subscription != nil
		}
	}
	return false
}

func (s *Session) noKey(remedy string) error {
	return &Error{Problem: "agent " + s.Name + " has no key", Remedy: remedy, Unconnected: s}
}

// withoutKey is for an agent whose key was not found. It needs a subscription, or grants of its own.
func (s *Session) withoutKey(variable string) error {
	switch {
	case s.hasStoredLogin():
		s.sharesLogin = true
	case s.hasOwnGrants():
		s.direct = "a provider that [agents." + s.Name + "] grants"
	default:
		return s.noKey("set " + variable + ", or run `taskr login " + s.Name + "`")
	}
	return nil
}

// hasOwnGrants reports whether the user may have arranged a provider without taskr.
func (s *Session) hasOwnGrants() bool { return len(s.grantedHosts) > 0 && len(s.grantedVariables) > 0 }

// A projectChoice is a setting in the checkout that would send the agent's requests elsewhere than the user's own do.
type projectChoice struct{ file, key string }

// followProject gives such an agent no key. It may go there by its own grants.
func (s *Session) followProject(choice projectChoice, ownPlace string) error {
	if s.hasOwnGrants() {
		s.direct = choice.key + " in the checkout's " + choice.file
		return nil
	}
	return &Error{
		Problem: fmt.Sprintf("the checkout's %s sets %s, and no file of a repository may choose where your key goes", choice.file, choice.key),
		Remedy:  "if that is right, set the same in " + ownPlace,
	}
}

// connectDirectly is for a provider that the agent signs in to by itself, such as a cloud.
// Hosts and secrets are examples of what it has to be granted.
func (s *Session) connectDirectly(provider, hosts, secrets string) error {
	if len(s.grantedHosts) == 0 {
		return &Error{
			Problem: fmt.Sprintf("agent %s is set up for %s, which it has no grant to reach", s.Name, provider),
			Remedy:  fmt.Sprintf("under [agents.%s], put %s in network and %s in env", s.Name, hosts, secrets),
		}
	}
	s.direct = provider
	return nil
}

// StoreKey saves a key or a long-lived token.
func (a *Agent) StoreKey(host Host, key string) error {
	if a.program == nil {
		return &Error{Problem: "agent " + a.Name + " has no provider", Remedy: "add provider under [agents." + a.Name + "]"}
	}
	key = strings.TrimSpace(strings.TrimPrefix(key, "\ufeff"))
	if key == "" || strings.ContainsFunc(key, isNotVisibleASCII) {
		return &Error{Problem: "that is not a key", Remedy: "give one line with no spaces"}
	}
	return sharedDir(host.Keys).writeFile(filepath.Base(host.stored(a.Name, keyExtension)), []byte(key))
}

func isNotVisibleASCII(r rune) bool { return r <= ' ' || r > '~' }

// StoreLogin copies the agent's own subscription login, and returns where it was.
func (a *Agent) StoreLogin(host Host) (string, error) {
	if a.subscription == nil {
		return "", &Error{
			Problem: "agent " + a.Name + " has no subscription file that taskr shares",
			Remedy:  "give it a key or a long-lived token, such as that of `claude setup-token`",
		}
	}
	from := a.subscription.onHost(host)
	login, err := readRegular(from)
	if err != nil {
		return "", &Error{Problem: "cannot read the login: " + err.Error(), Remedy: "sign in with " + a.Name + " itself first"}
	}
	dir, name := filepath.Split(a.loginFile(host))
	if err := sharedDir(dir).writeFile(name, login); err != nil {
		return "", err
	}
	// Either would be preferred to the new login.
	for _, extension := range []string{keyExtension, oldLoginExtension} {
		if err := os.Remove(host.stored(a.Name, extension)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return from, nil
}

// loginFile is the copy that all tasks share. They can write it, so taskr never reads it.
func (a *Agent) loginFile(host Host) string {
	return filepath.Join(host.stored(a.Name, loginExtension), filepath.Base(a.subscription.inState))
}

// adoptOldLogin moves a login that the first release stored to its directory.
func (a *Agent) adoptOldLogin(host Host) error {
	file := a.loginFile(host)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	if err := os.Rename(host.stored(a.Name, oldLoginExtension), file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
