package task

import (
	"path/filepath"

	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// openedBelow returns the root of the checkout or task that the project was
// opened in, and where below that. The latter is empty for the root itself.
func (p *Project) openedBelow() (root, dir string) {
	root = p.repo.Root
	if p.currentTask != "" {
		root = p.state.Task(p.currentTask).Work()
	}
	dir, isBelow := statedir.Below(root, p.workDir)
	if root == "" || !isBelow {
		return root, ""
	}
	return root, dir
}

// mentionNestedSettings names the files between here and the root that the user may take for the settings.
func (p *Project) mentionNestedSettings() {
	root, dir := p.openedBelow()
	for ; dir != "" && dir != "."; dir = filepath.Dir(dir) {
		file := filepath.Join(dir, settings.Name)
		if statedir.Exists(filepath.Join(root, file)) {
			p.options.sink().Notice(file + " is not read: only the one at the repository's root is, where a gate can have dir = " + settings.Quote(dir))
		}
	}
}

// mentionStartAtRoot is for work that does not begin where the user stands.
func (p *Project) mentionStartAtRoot() {
	if _, dir := p.openedBelow(); dir != "" {
		p.options.sink().Notice("work in a task begins at the repository's root, not in " + dir + "; give paths from there")
	}
}
