package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/symlink"
)

// This file keeps confined code from choosing where one of the user's paths leads.

// passesThroughTask reports whether an absolute path comes to a place that a sandbox has had.
func (u *User) passesThroughTask(links symlink.Reader, path string) bool {
	return filepath.IsAbs(path) && slices.ContainsFunc(links.Follow("/", path).Steps, func(step string) bool {
		_, inState := u.home.Locate(step)
		return inState
	})
}

// forgetTasksPaths takes the paths that pass through a task out of the variables by which
// taskr finds files. A shell gets such values from an environment that is activated there.
func (u *User) forgetTasksPaths() {
	links := symlink.Reader(symlink.OnDisk).Remembering()
	isTasks := func(path string) bool { return u.passesThroughTask(links, path) }
	for name, value := range u.env {
		entries := filepath.SplitList(value)
		own := slices.DeleteFunc(slices.Clone(entries), isTasks)
		switch {
		case len(own) == len(entries):
		case len(own) == 0:
			delete(u.env, name)
		default:
			u.env[name] = strings.Join(own, string(filepath.ListSeparator))
		}
	}
}

// OwnEnviron is the user's environment without the paths that pass through a task.
func (u *User) OwnEnviron() []string {
	var environ []string
	for name, value := range u.env {
		environ = append(environ, name+"="+value)
	}
	return environ
}

// certificatePaths returns where the variables say that taskr's own trusted
// certificates lie. Package x509 reads those itself, whatever u.env has forgotten.
func (u *User) certificatePaths() []string {
	var paths []string
	for _, variable := range u.environ {
		name, value, _ := strings.Cut(variable, "=")
		if name != "SSL_CERT_FILE" && name != "SSL_CERT_DIR" {
			continue
		}
		for _, entry := range filepath.SplitList(value) {
			if path, err := filepath.Abs(entry); err == nil && entry != "" {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// checkCertificates refuses to let a task say which hosts are the ones that keys and tokens are for.
func (u *User) checkCertificates() error {
	for _, path := range u.certificatePaths() {
		if u.passesThroughTask(symlink.OnDisk, path) {
			text := fmt.Sprintf("your certificates are to come from %q, which a task may write", path)
			return problem.Usage(text, "unset SSL_CERT_FILE and SSL_CERT_DIR, or give them absolute paths of your own")
		}
	}
	return nil
}

// sandboxesWrite lists the directories in which confined code can make a link.
func (u *User) sandboxesWrite(files []grantFile) []string {
	dirs := []string{string(u.home)}
	for _, from := range files {
		for _, path := range from.grants.Sandbox.Write {
			dirs = append(dirs, statedir.ResolveLinks(u.expandHome(path)))
		}
	}
	return dirs
}

// checkLinksToCaches refuses a cache that is reached through a link which
// confined code may write. That code would choose what the next run may read.
func (c *Config) checkLinksToCaches() error {
	writable := c.user.sandboxesWrite(c.grantFiles())
	for _, from := range c.grantFiles() {
		for _, name := range from.grants.Sandbox.Caches {
			for _, path := range c.tools.CachePaths(name) {
				if link, found := symlink.Follow("/", path).LinkIn(writable); found {
					text := fmt.Sprintf("cache %q: it leads through the link %s, which confined code may write", name, link)
					return from.source.Fault("sandbox.caches", text, "remove the link, or narrow the write grant")
				}
			}
		}
	}
	return nil
}
