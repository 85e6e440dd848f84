package gitsafe

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe/internal/config"
	"github.com/taskr-dev/taskr/gitsafe/internal/inert"
)

// overridesName is the file in .git/taskr that switches off the commands in the
// user's configuration. Each git directory that the user's git finds in a task includes it.
const overridesName = "overrides"

func (r *Repo) overridesPath() string { return filepath.Join(r.taskrDir(), overridesName) }

func includeText(path string) string { return "[include]\n\tpath = " + config.Quote(path) + "\n" }

// DisableCommands brings the worktrees from [Repo.Link] up to date with the
// user's global and system configuration, so that git there runs none of its hooks
// and drivers, and no command that leads into the worktree. GitDirs are further git
// directories to treat so, such as those of their submodules. If nothing has changed, it only reads.
func (r *Repo) DisableCommands(gitDirs ...string) error {
	if len(gitDirs) == 0 && !exists(filepath.Join(r.taskrDir(), "config")) {
		return nil
	}
	if err := r.writeOverrides(); err != nil {
		return fmt.Errorf("write %s: %w", r.overridesPath(), err)
	}
	if err := ensureIncluded(r.taskrDir(), overridesName); err != nil {
		return err
	}
	if err := r.writeRemotes(); err != nil {
		return fmt.Errorf("write the remotes of the tasks' directories: %w", err)
	}
	if err := ensureIncluded(r.taskrDir(), remotesName); err != nil {
		return err
	}
	for _, gitDir := range gitDirs {
		if err := ensureIncluded(gitDir, r.overridesPath()); err != nil {
			return err
		}
	}
	return nil
}

// ensureIncluded adds an include to a git directory's configuration, if it has one yet.
func ensureIncluded(gitDir, path string) error {
	configPath := filepath.Join(gitDir, "config")
	current := readOptional(configPath)
	if current == "" || strings.Contains(current, includeText(path)) {
		return nil
	}
	file, err := os.OpenFile(configPath, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return fmt.Errorf("extend git's configuration: %w", err)
	}
	defer file.Close()
	if _, err := file.WriteString(includeText(path)); err != nil {
		return fmt.Errorf("extend git's configuration: %w", err)
	}
	return file.Close()
}

func (r *Repo) writeOverrides() error {
	text := "# Written by taskr, which replaces any change.\n" + r.overrides().Text()
	if readOptional(r.overridesPath()) == text {
		return nil
	}
	return r.replaceFile(r.overridesPath(), text)
}

func (r *Repo) overrides() inert.Overrides {
	overrides := inert.New()
	// git in a task's directory does not read the repository's own file, which may have these.
	for _, key := range []string{"core.sharedrepository", "filter.lfs.clean", "filter.lfs.smudge", "filter.lfs.process", "filter.lfs.required"} {
		if value, isSet := r.config.Values[key]; isSet {
			overrides[key] = value
			overrides.Cover(key, value)
		}
	}
	for _, key := range []string{"core.autocrlf", "core.eol", "user.name", "user.email", "author.name", "author.email", "committer.name", "committer.email"} {
		if value, isSet := r.config.Values[key]; isSet {
			overrides[key] = value
		}
	}
	// These say how the user fetches and pushes.
	r.readOwnConfig(func(key, value string) {
		if slices.Contains([]string{"core.sshcommand", "credential.helper", "push.default", "push.autosetupremote", "remote.pushdefault"}, key) {
			overrides[key] = value
			overrides.Cover(key, value)
		}
	})
	// An include's condition may hold in a task's directory although it does not hold here.
	users := config.Config{Values: map[string]string{}, Home: r.env["HOME"], IncludesAll: true, OnValue: overrides.Cover}
	for _, path := range r.possibleUserConfigs() {
		if filepath.IsAbs(path) { // the current directory may be a task's
			users.Load(path)
		}
	}
	return overrides
}

// possibleUserConfigs lists the system and global files that any of the user's
// gits may read, also under other variables than taskr has.
func (r *Repo) possibleUserConfigs() []string {
	paths := []string{
		"/etc/gitconfig",
		r.env["GIT_CONFIG_SYSTEM"],
		r.env["GIT_CONFIG_GLOBAL"],
		r.userConfigPath("config"),
		filepath.Join(r.env["HOME"], ".config", "git", "config"),
		filepath.Join(r.env["HOME"], ".gitconfig"),
	}
	// A git in PREFIX/bin has its system file in PREFIX/etc.
	for _, dir := range filepath.SplitList(r.env["PATH"]) {
		git := filepath.Join(dir, "git")
		if filepath.IsAbs(dir) && exists(git) {
			paths = append(paths, filepath.Join(git, "../../etc/gitconfig"), filepath.Join(realPath("", git), "../../etc/gitconfig"))
		}
	}
	return paths
}
