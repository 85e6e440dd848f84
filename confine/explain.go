package confine

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Denial is something that the sandbox refused.
type Denial struct {
	// Kind is "read", "write" or "network".
	Kind   string `json:"kind"`
	Target string `json:"target"`
	// Fix is the command that grants it. It derives from untrusted output:
	// print it, never run it.
	Fix string `json:"fix"`
}

func newDenial(kind, target string) Denial {
	return Denial{Kind: kind, Target: target, Fix: fmt.Sprintf("taskr allow --%s %s", kind, shellQuote(target))}
}

func shellQuote(word string) string {
	needsNoQuotes := regexp.MustCompile(`^[\w./:@+-]+$`)
	if needsNoQuotes.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

const maxDenials = 20

// A denialLog keeps the first maxDenials distinct denials. It is safe for concurrent use.
type denialLog struct {
	mu      sync.Mutex
	denials []Denial
}

func (l *denialLog) add(d Denial) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.denials) < maxDenials && !slices.Contains(l.denials, d) {
		l.denials = append(l.denials, d)
	}
}

// addNetwork records a refused HOST:PORT. It drops the ports that a grant of the bare host covers.
func (l *denialLog) addNetwork(target string) {
	host, port, err := net.SplitHostPort(target)
	isDefaultPort := port == "443" || port == "80"
	if err == nil && isDefaultPort {
		target = host
	}
	l.add(newDenial(kindNetwork, target))
}

func (l *denialLog) list() []Denial {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.denials)
}

// Patterns for the error messages of common tools. They are compiled only when
// needed, since every sandbox starts by initialising this program again.
const (
	complaintPattern = `(?i)permission denied|no such file|not found|read-only file|not permitted|EACCES|ENOENT|EROFS|` +
		`cannot (open|access|find|create)|can't open|does not exist|nonexistent`
	writingPattern    = `(?i)read-only file|EROFS|creat|writ|touch|mkdir|remov`
	quotedPathPattern = `['"‘](/[^'"’\x00-\x1f]+)['"’]`
	barePathPattern   = `(?:^|[\s=(\[])(/[^\s'":;,()\[\]\x00-\x1f]+)`
)

// Explain finds the ungranted paths that a failed command's output complains
// about. It never suggests the home directory or a place for credentials.
func (s *Sandbox) Explain(output string) []Denial {
	const maxPathsPerLine = 8
	complaint := regexp.MustCompile(complaintPattern)
	writing := regexp.MustCompile(writingPattern)
	paths := regexp.MustCompile(quotedPathPattern + "|" + barePathPattern)

	var found denialLog
	for line := range strings.Lines(output) {
		if !complaint.MatchString(line) {
			continue
		}
		kind := kindRead
		if withoutPaths := paths.ReplaceAllString(line, ""); writing.MatchString(withoutPaths) {
			kind = kindWrite
		}
		for _, match := range paths.FindAllStringSubmatch(line, maxPathsPerLine) {
			mentioned := match[1] + match[2] // one of the two groups is empty
			path, err := pathToGrant(kind, filepath.Clean(mentioned))
			if err == nil && s.isWorthSuggesting(kind, path) {
				found.add(newDenial(kind, path))
			}
		}
	}
	return found.list()
}

// pathToGrant resolves a path. For a file that could not be created it returns the directory.
func pathToGrant(kind, path string) (string, error) {
	if kind == kindWrite {
		if _, err := os.Stat(path); err != nil {
			path = filepath.Dir(path)
		}
	}
	return filepath.EvalSymlinks(path)
}

// isWorthSuggesting reports whether a grant of a resolved path would be new, allowed and sensible.
func (s *Sandbox) isWorthSuggesting(kind, path string) bool {
	p := s.policy
	if s.hasAccess(kind, path) {
		return false
	}
	if p.isSensitive(path) || p.whyForbidden(kind, path) != "" || belowAny(path, p.checkouts) {
		return false
	}
	isSystem := slices.ContainsFunc(p.grants, func(g Grant) bool { return g.Origin == originSystem && below(path, g.Value) })
	isTooBroad := strings.Count(path, "/") < 2 || path == "/var/tmp"
	isDevice := below(path, "/dev") && path != "/dev/shm"
	if isSystem || isTooBroad || isDevice {
		return false
	}
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	return info.IsDir() || info.Mode().IsRegular()
}

// hasAccess reports whether a path is granted already, or is the layout's own.
func (s *Sandbox) hasAccess(kind, path string) bool {
	if belowAny(path, append(s.layout.writablePaths(), s.layout.startDir(), s.layout.homeDir())) || belowAny(path, s.layout.Read) {
		return true
	}
	if kind == kindWrite {
		return s.policy.hasGrant(kindWrite, path)
	}
	return s.policy.mayRead(path)
}
