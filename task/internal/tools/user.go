package tools

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/symlink"
)

// User is the user's environment, and what a checkout adds to it.
type User struct {
	Env           map[string]string
	checkout      string // its root, if there is one
	checkoutNpmrc npmrc
}

// An npmrc is one file of npm's settings, as it was at one moment.
type npmrc struct {
	name   string
	config npmConfig
}

// In adds the .npmrc of the checkout at root. It reads that once, so that what
// the user has trusted stays what is used, whatever lands meanwhile.
func (u User) In(root string) User {
	if root == "" {
		return u
	}
	u.checkout = root
	const name = ".npmrc"
	route := symlink.Follow(root, name)
	u.checkoutNpmrc = npmrc{name: "the checkout's " + name, config: readAssignments(route.End)}
	if len(route.Links) > 0 {
		u.checkoutNpmrc.name = route.End
	}
	return u
}

// Files lists the user's own files that this package reads.
func (u User) Files() []string {
	files := []string{u.usersNpmrc(), u.pnpmrc(), u.goEnvFile(), u.netrc(), u.uvConfigFile(), u.cargoConfigFile(), u.mavenSettingsFile()}
	certificates := []string{u.npmCertificatesFile(), u.pipCertificatesFile(), u.cargoCertificatesFile(), u.Env["NODE_EXTRA_CA_CERTS"]}
	return slices.Concat(files, certificates, u.pipConfigFiles(), u.yarnrcs(), u.versionFiles())
}

// below returns a path in a directory. Unlike filepath.Join, it does not turn
// an unset directory into the working directory, whose files may be a task's.
func below(dir, name string) string { return dir + "/" + name }

func (u User) inHome(name string) string { return below(u.Env["HOME"], name) }

func (u User) inCacheHome(name string) string {
	return below(cmp.Or(u.Env["XDG_CACHE_HOME"], u.inHome(".cache")), name)
}

func (u User) inConfigHome(name string) string {
	return below(cmp.Or(u.Env["XDG_CONFIG_HOME"], u.inHome(".config")), name)
}

func (u User) inDataHome(name string) string {
	return below(cmp.Or(u.Env["XDG_DATA_HOME"], u.inHome(".local/share")), name)
}

// readOptional returns nothing for a file that cannot be read. Nor does it read
// a relative path, since the working directory may be a task's.
func readOptional(path string) []byte {
	if !filepath.IsAbs(path) {
		return nil
	}
	data, err := settings.Read(path, settings.MaxSize)
	if err != nil {
		return nil
	}
	return data
}

// readAssignments reads the NAME=value lines of files, whatever section they are in. A later file wins.
func readAssignments(paths ...string) map[string]string {
	values := map[string]string{}
	for _, path := range paths {
		text := strings.TrimPrefix(string(readOptional(path)), "\ufeff")
		for line := range strings.Lines(text) {
			isComment := strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";")
			name, value, isAssignment := strings.Cut(line, "=")
			if isAssignment && !isComment {
				values[strings.TrimSpace(name)] = strings.Trim(value, " \t\r\n\"")
			}
		}
	}
	return values
}

// withoutLogin returns an address without the parts that may hold a secret, or "" if it is malformed.
func withoutLogin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	parsed.User = nil
	parsed.RawQuery = ""
	return parsed.String()
}
