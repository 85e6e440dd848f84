package confine

import (
	"os"
	"path/filepath"
	"strings"
)

// sensitiveInHome are paths below the user's home.
var sensitiveInHome = []string{
	// Keys, and logins of cloud and code hosts.
	".ssh", ".gnupg", ".pki", ".aws", ".azure", ".kube", ".docker", ".netrc", ".pgpass", ".vault-token", ".terraform.d",
	".git-credentials", ".gitconfig", ".config/git", ".config/gh", ".config/gcloud", ".config/rclone",
	// Logins of package registries.
	".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc", ".config/pip", ".gem/credentials",
	".cargo/credentials", ".cargo/credentials.toml", ".m2/settings.xml", ".gradle/gradle.properties",
	// Logins of coding agents.
	".claude/.credentials.json", ".claude.json", ".codex/auth.json", ".gemini", ".local/share/opencode",
	// Password stores, browsers and shell histories.
	".password-store", ".config/op", ".local/share/keyrings",
	".mozilla", ".config/google-chrome", ".config/chromium", ".bash_history", ".zsh_history",
	// What is run at login.
	".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".config/fish", ".config/systemd", ".config/autostart",
}

// isSensitive reports whether a path is or holds the home directory, a known
// place for credentials, or a file that a login shell runs. Such a path is never
// derived or suggested, but the user may still grant it.
func (p *Policy) isSensitive(path string) bool {
	if below(p.home, path) || below(path, "/run/user") || below(path, "/run/secrets") {
		return true
	}
	relative, inHome := strings.CutPrefix(path, p.home+"/")
	if inHome && overlapsAny(relative, sensitiveInHome) {
		return true
	}
	name := filepath.Base(path)
	isDotEnv := name == ".env" || strings.HasPrefix(name, ".env.")
	return isDotEnv || strings.HasPrefix(name, "id_") || strings.Contains(name, "credential")
}

// rootSecrets returns the secrets in the system directories that uid 0 could
// read even with no capability. For any other user there are none.
func rootSecrets() []string {
	if os.Geteuid() != 0 {
		return nil
	}
	secrets := glob("/etc/ssh/ssh_host_*_key")
	for _, path := range []string{
		"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-",
		"/etc/ssl/private", "/etc/pki/tls/private", "/etc/krb5.keytab", "/etc/security/opasswd",
	} {
		if info, err := os.Lstat(path); err == nil && !isLink(info.Mode()) {
			secrets = append(secrets, path)
		}
	}
	return secrets
}
