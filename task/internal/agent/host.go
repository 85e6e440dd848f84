package agent

import (
	"net/url"
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/task/internal/symlink"
)

// Host is what an agent takes from the user.
type Host struct {
	Env map[string]string
	// Keys is the directory that `taskr login` writes.
	Keys string
	// Writable lists the directories that confined code may write. Nothing there is read.
	Writable []string
	// Checkouts lists those in which a task's files may land. No link there is followed to what is copied.
	Checkouts []string
	// Checkout is the one that the agent would be started in without taskr, if there is one.
	Checkout string

	// system takes the place of /etc in tests.
	system string
}

// Files lists all that the presets read of the user's, or would read if it existed.
func (h Host) Files() []string {
	h.Checkout = ""
	var files []string
	for _, preset := range presets() {
		own := newOwnSetup(h)
		preset.program.load(own)
		files = append(files, own.consulted...)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// stored returns the path of something that `taskr login` keeps for an agent.
func (h Host) stored(agent, extension string) string {
	return filepath.Join(h.Keys, url.PathEscape(agent)+extension)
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

// etc returns the path of a file of the machine's settings.
func (h Host) etc(name string) string {
	if h.system != "" {
		return filepath.Join(h.system, name)
	}
	return filepath.Join("/etc", name)
}

// isWritable reports whether confined code can have chosen what lies at a path.
func (h Host) isWritable(path string) bool {
	return slices.ContainsFunc(symlink.Follow("/", path).Steps, func(step string) bool {
		return slices.ContainsFunc(h.Writable, func(dir string) bool {
			_, inside := symlink.Within(dir, step)
			return inside
		})
	})
}

// mayFollow reports whether no task can have chosen where a path leads.
func (h Host) mayFollow(path string) bool {
	_, found := symlink.Follow("/", path).LinkIn(slices.Concat(h.Writable, h.Checkouts))
	return !found
}
