package confine

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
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

const maxDenials = 20

func newDenial(kind, target string) Denial {
	word := target
	if !regexp.MustCompile(`^[\w./:@+-]+$`).MatchString(word) {
		word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return Denial{kind, target, "taskr allow --" + kind + " " + word}
}

// Explain finds the ungranted paths that a failed command's output complains
// about. It never suggests the home directory or a place for credentials.
func (s *Sandbox) Explain(output string) []Denial {
	complaint := regexp.MustCompile(`(?i)permission denied|no such file|not found|read-only file|not permitted|EACCES|ENOENT|EROFS|cannot (open|access|find|create)|can't open|does not exist|nonexistent`)
	writing := regexp.MustCompile(`(?i)read-only file|EROFS|creat|writ|touch|mkdir|remov`)
	paths := regexp.MustCompile(`['"‘](/[^'"’\x00-\x1f]+)['"’]|(?:^|[\s=(\[])(/[^\s'":;,()\[\]\x00-\x1f]+)`)
	var denials []Denial
	for line := range strings.Lines(output) {
		if !complaint.MatchString(line) {
			continue
		}
		for _, match := range paths.FindAllStringSubmatch(line, 8) {
			d, ok := s.explainPath(filepath.Clean(match[1]+match[2]), writing.MatchString(paths.ReplaceAllString(line, "")))
			if ok && !slices.Contains(denials, d) && len(denials) < maxDenials {
				denials = append(denials, d)
			}
		}
	}
	return denials
}

func (s *Sandbox) explainPath(path string, write bool) (Denial, bool) {
	p, kind := s.policy, "read"
	if write {
		kind = "write"
		if _, err := os.Stat(path); err != nil {
			path = filepath.Dir(path)
		}
	}
	path, err := filepath.EvalSymlinks(path)
	own := func(dir string) bool { return below(path, dir) }
	system := slices.ContainsFunc(p.grants, func(g Grant) bool { return g.Origin == "system" && below(path, g.Value) })
	if err != nil || system || p.granted("write", path) || !write && p.readable(path) || p.sensitive(path) || p.exposes(path, write) != "" ||
		slices.ContainsFunc(slices.Concat(s.own(), s.layout.Read, p.checkouts), own) ||
		strings.Count(path, "/") < 2 || path == "/var/tmp" || below(path, "/dev") && path != "/dev/shm" {
		return Denial{}, false
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return Denial{}, false
	}
	return newDenial(kind, path), true
}

// sensitive reports whether a path is or holds the home directory, a known
// place for credentials, or a file that a login shell runs.
func (p *Policy) sensitive(path string) bool {
	if below(p.home, path) || below(path, "/run/user") || below(path, "/run/secrets") {
		return true
	}
	for _, name := range strings.Fields(`.ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .yarnrc .yarnrc.yml .pypirc .pgpass
		.git-credentials .gitconfig .password-store .pki .mozilla .vault-token .terraform.d .gem/credentials .cargo/credentials
		.cargo/credentials.toml .m2/settings.xml .gradle/gradle.properties .claude/.credentials.json .claude.json .codex/auth.json
		.gemini .config/gh .config/gcloud .config/git .config/op .config/rclone .config/pip .config/google-chrome .config/chromium
		.config/systemd .config/autostart .config/fish .local/share/keyrings .local/share/opencode .bash_history .zsh_history
		.bashrc .bash_profile .profile .zshrc .zshenv`) {
		if secret := p.home + "/" + name; below(path, secret) || below(secret, path) {
			return true
		}
	}
	base := filepath.Base(path)
	return base == ".env" || strings.HasPrefix(base, ".env.") || strings.HasPrefix(base, "id_") || strings.Contains(base, "credential")
}

// rootSecrets are what uid 0 could read in the system directories with no capability.
func rootSecrets() []string {
	if os.Geteuid() != 0 {
		return nil
	}
	found, _ := filepath.Glob("/etc/ssh/ssh_host_*_key")
	for _, name := range strings.Fields("shadow shadow- gshadow gshadow- ssl/private pki/tls/private krb5.keytab security/opasswd") {
		if info, err := os.Lstat("/etc/" + name); err == nil && info.Mode()&os.ModeSymlink == 0 {
			found = append(found, "/etc/"+name)
		}
	}
	return found
}
