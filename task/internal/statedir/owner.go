package statedir

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A repository's state is named after the path that the repository had first,
// and stays where it is when that moves: virtual environments, build output and
// agents' conversations hold the paths of its worktrees. The name for the new
// path then becomes a link to it, and a file in it says whose it is. That file
// is empty while another repository is at the path, and the owner has yet to turn up.

// Repo returns the state of the repository that has commonDir as its git directory.
func (h Home) Repo(commonDir string) Repo { return Repo(ResolveLinks(h.entry(commonDir))) }

// entry returns the first name for a path that does not lead to the state of a repository which has moved away from it.
func (h Home) entry(commonDir string) string {
	all := h.entries(commonDir)
	return all[len(all)-1]
}

// entries returns the names for a path, up to and including its present one.
func (h Home) entries(commonDir string) []string {
	var all []string
	name := filepath.Base(strings.TrimSuffix(commonDir, "/.git"))
	for identity := commonDir; ; identity += "\n" {
		path := filepath.Join(h.repos(), uniqueName(name, identity))
		all = append(all, path)
		owner, err := os.ReadFile(Repo(path).ownerFile())
		if err != nil || string(owner) == commonDir {
			return all
		}
	}
}

// Disown says that the state's repository has left its path, and that nobody knows where to.
func (r Repo) Disown() error { return WriteFile(r.ownerFile(), nil, 0o600) }

// Disowned returns the states that earlier repositories at a path have left behind.
func (h Home) Disowned(commonDir string) []Repo {
	var all []Repo
	for _, path := range h.entries(commonDir) {
		state := Repo(ResolveLinks(path))
		if owner, err := os.ReadFile(state.ownerFile()); err == nil && len(owner) == 0 {
			all = append(all, state)
		}
	}
	return all
}

func (r Repo) ownerFile() string { return r.join("moved-to") }

// Repos returns the state of every repository.
func (h Home) Repos() ([]Repo, error) {
	paths, err := Children(h.repos())
	var all []Repo
	for _, path := range paths {
		if ResolveLinks(path) == path {
			all = append(all, Repo(path))
		}
	}
	return all, err
}

// Assign makes state that of the repository which is now at commonDir. The state
// that the path had before is deleted with remove.
func (h Home) Assign(state Repo, commonDir string, remove func(path string) error) error {
	if err := WriteFile(state.ownerFile(), []byte(commonDir), 0o600); err != nil {
		return err
	}
	if h.Repo(commonDir) == state { // it has moved back
		return nil
	}
	entry := h.entry(commonDir)
	if err := remove(entry); err != nil {
		return err
	}
	if err := os.Symlink(filepath.Base(string(state)), entry); err != nil {
		return fmt.Errorf("link to the repository's state: %w", err)
	}
	return nil
}
