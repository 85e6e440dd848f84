package agent

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/symlink"
)

// Host is what an agent takes from the user.
type Host struct {
	Env map[string]string
	// Keys is the directory that `taskr login` writes.
	Keys string
	// TasksWrite lists the directories in which a task's files may lie or land. No link there is followed.
	TasksWrite []string
}

func (h Host) keyFile(agent string) string {
	return filepath.Join(h.Keys, url.PathEscape(agent)+".key")
}

func (h Host) loginFile(agent string) string {
	return filepath.Join(h.Keys, url.PathEscape(agent)+".login")
}

// home returns a path in the user's home. Without HOME it is still absolute,
// so that nothing is taken from the working directory.
func (h Host) home(name string) string {
	return filepath.Join("/", h.Env["HOME"], name)
}

// dir returns the directory that a variable names, or else one in the user's home.
// It passes over a relative path, since the working directory may be a task's.
func (h Host) dir(variable, inHome string) string {
	if dir := h.Env[variable]; filepath.IsAbs(dir) {
		return dir
	}
	return h.home(inHome)
}

func (h Host) claudeDir() string { return h.dir("CLAUDE_CONFIG_DIR", ".claude") }
func (h Host) codexDir() string  { return h.dir("CODEX_HOME", ".codex") }
func (h Host) geminiDir() string { return filepath.Join(h.dir("GEMINI_CLI_HOME", "."), ".gemini") }

func (h Host) opencodeDir() string {
	return filepath.Join(h.dir("XDG_CONFIG_HOME", ".config"), "opencode")
}

// Files lists what the presets take the user's instructions and choice of model from. They need not exist.
func (h Host) Files() []string {
	var files []string
	add := func(dir string, names ...string) {
		for _, name := range names {
			files = append(files, filepath.Join(dir, name))
		}
	}
	add(h.claudeDir(), "settings.json")
	add(h.claudeDir(), claudeInstructions...)
	add(h.codexDir(), "config.toml", "AGENTS.md")
	add(h.geminiDir(), "settings.json", "GEMINI.md")
	add(h.opencodeDir(), "opencode.json", "AGENTS.md")
	return files
}

// mayFollow reports whether no task can have chosen where a path leads.
func (h Host) mayFollow(path string) bool {
	_, found := symlink.Follow("/", path).LinkIn(h.TasksWrite)
	return !found
}

// findCredential prefers the environment, then a stored key, then a subscription.
func (s *Session) findCredential() error {
	if len(s.providers) == 0 {
		return nil
	}
	key, found := s.keyFromEnvironment()
	if !found {
		key, found = s.storedKey()
	}
	if found {
		var err error
		s.model, err = newModel(s.host, key)
		return err
	}
	if s.hasStoredLogin() {
		s.sharedLogin = s.host.loginFile(s.Name)
		return nil
	}
	if len(s.grantedHosts) > 0 && len(s.grantedVariables) > 0 {
		return nil // the user has arranged another provider
	}
	return &Error{
		Problem: "agent " + s.Name + " has no key",
		Remedy:  "set " + s.providers[0].keyVariables[0] + ", or run `taskr login " + s.Name + "`",
	}
}

func (s *Session) keyFromEnvironment() (credential, bool) {
	for _, p := range s.providers {
		for _, variable := range p.keyVariables {
			if secret := s.host.Env[variable]; secret != "" {
				return credential{provider: p, secret: secret, source: "$" + variable, isToken: strings.HasSuffix(variable, "_TOKEN")}, true
			}
		}
	}
	return credential{}, false
}

// storedKey returns the key that `taskr login` saved. If the agent has
// several providers, the key's prefix tells whose it is.
func (s *Session) storedKey() (credential, bool) {
	data, err := os.ReadFile(s.host.keyFile(s.Name))
	if err != nil {
		return credential{}, false
	}
	secret := string(data)
	for _, p := range s.providers {
		if len(s.providers) == 1 || strings.HasPrefix(secret, p.keyPrefix) {
			return credential{provider: p, secret: secret, source: "`taskr login`"}, true
		}
	}
	return credential{}, false
}

func (s *Session) hasStoredLogin() bool {
	if s.subscription == nil {
		return false
	}
	_, err := os.Stat(s.host.loginFile(s.Name))
	return err == nil
}

// StoreKey saves a key or a long-lived token.
func (a *Agent) StoreKey(host Host, key string) error {
	if len(a.providers) == 0 {
		return &Error{Problem: "agent " + a.Name + " has no provider", Remedy: "add provider under [agents." + a.Name + "]"}
	}
	key = strings.TrimSpace(strings.TrimPrefix(key, "\ufeff"))
	if key == "" || strings.ContainsFunc(key, isNotVisibleASCII) {
		return &Error{Problem: "that is not a key", Remedy: "give one line with no spaces"}
	}
	return writePrivate(host.keyFile(a.Name), []byte(key))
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
	from := host.home(a.subscription.inHome)
	login, err := settings.Read(from, settings.MaxSize)
	if err != nil {
		return "", &Error{Problem: "cannot read the login: " + err.Error(), Remedy: "sign in with " + a.Name + " itself first"}
	}
	if err := writePrivate(host.loginFile(a.Name), login); err != nil {
		return "", err
	}
	os.Remove(host.keyFile(a.Name)) // if there is one, it would be preferred to the login
	return from, nil
}
