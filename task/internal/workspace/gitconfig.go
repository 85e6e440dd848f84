package workspace

import "github.com/taskr-dev/taskr/task/internal/statedir"

// DisableGitCommands keeps the user's git from running anything of a task's,
// under their git configuration as it is by now. A failure is only reported,
// since taskr must work in a read-only repository and on a full disk.
func (s *Store) DisableGitCommands() {
	gitDirs, err := s.submoduleGitDirs()
	if err == nil {
		err = s.Repo.DisableCommands(gitDirs...)
	}
	if err != nil {
		s.Events.Notice("your git's hooks and drivers may run in the tasks' directories: " + err.Error())
	}
}

func (s *Store) submoduleGitDirs() ([]string, error) {
	tasks, err := statedir.Children(s.Dir.Tasks())
	if err != nil {
		return nil, err
	}
	var gitDirs []string
	for _, task := range tasks {
		submodules, err := statedir.Children(statedir.Task(task).Sandbox().Submodules())
		if err != nil {
			continue // a damaged task is reported when it is opened
		}
		for _, submodule := range submodules {
			gitDirs = append(gitDirs, statedir.HostGitDir(submodule))
		}
	}
	return gitDirs, nil
}
