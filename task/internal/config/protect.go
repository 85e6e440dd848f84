package config

import (
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/detect"
	"github.com/taskr-dev/taskr/task/internal/protect"
	"github.com/taskr-dev/taskr/task/internal/settings"
)

// ProtectRules says what is protected beyond the built-in names.
func (c *Config) ProtectRules() protect.Rules {
	return protectRules(c.user, c.checkout, c.project, c.detected)
}

// ProtectRules says what is protected in a checkout, as far as its settings can
// be read: broken settings stop a merge, but need not stop a review.
func (l *Loader) ProtectRules(checkout *gitsafe.Repo) protect.Rules {
	f, err := l.untrustedFile(checkout)
	if err != nil {
		return protectRules(l.User, checkout, &settings.Project{}, false)
	}
	return protectRules(l.User, checkout, f.project, f.detected)
}

// protectRules adds to the project's own patterns all that taskr reads on the host and that may lie in the checkout.
func protectRules(user *User, checkout *gitsafe.Repo, project *settings.Project, detected bool) protect.Rules {
	rules := protect.Rules{Checkout: checkout, Patterns: slices.Clone(project.Protect)}
	hostFiles := slices.Concat(
		[]string{user.file.Source.Path},
		checkout.ConfigPaths(),
		user.tools().Files(),
		user.AgentHost().Files(),
		user.certificatePaths(),
	)
	rules.HostFiles = slices.DeleteFunc(hostFiles, func(path string) bool { return !filepath.IsAbs(path) })
	for _, from := range grantFiles(user, project) {
		sandbox := from.grants.Sandbox
		for _, pattern := range sandbox.Copy {
			rules.Patterns = append(rules.Patterns, filepath.Clean(pattern))
		}
		for _, name := range sandbox.Caches {
			rules.HostFiles = append(rules.HostFiles, user.tools().CachePaths(name)...)
		}
		for _, path := range slices.Concat(sandbox.Read, sandbox.Write) {
			rules.Grants = append(rules.Grants, user.expandHome(path))
		}
	}
	// Without a taskr.toml, the manifests choose whose caches a sandbox may read.
	if detected {
		rules.Patterns = append(rules.Patterns, detect.FilesThatAddTools(project.Sandbox.Caches)...)
	}
	return rules
}
