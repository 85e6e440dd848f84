package tools

import (
	"cmp"
	"net/url"
	"os"
	"strings"
)

// User is the user's environment, and the checkout whose files add to it.
type User struct {
	Env      map[string]string
	Checkout string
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

// readOptional returns nothing for a file that cannot be read.
func readOptional(path string) []byte {
	data, err := os.ReadFile(path)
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
