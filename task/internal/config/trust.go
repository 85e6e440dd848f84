package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/settings"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// trustText is what the user accepts: exactly these grants, in this repository. It is stored state.
func (l *Loader) trustText(project *settings.Project) string {
	return l.Repo.CommonDir + "\n" + strings.Join(project.Lines(), "\n") + "\n"
}

func (l *Loader) isTrusted(f *file) bool {
	if f.detected || len(f.project.Lines()) == 0 {
		return true
	}
	return statedir.Exists(l.User.home.TrustFile(l.trustText(f.project)))
}

func (l *Loader) recordTrust(project *settings.Project) error {
	text := l.trustText(project)
	path := l.User.home.TrustFile(text)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return fmt.Errorf("record your trust: %w", err)
	}
	return statedir.WriteFile(path, []byte(text), 0o600)
}

// requireTrust asks the user about grants that are new, if it can.
func (l *Loader) requireTrust(f *file) error {
	if l.isTrusted(f) {
		return nil
	}
	path := f.project.Source.Path
	if l.AskTrust == nil || !l.AskTrust(path, f.project.Lines()) {
		return problem.Usage(path+" has grants that you have not accepted", "read its [sandbox] and [agents], then run `taskr trust`")
	}
	return l.recordTrust(f.project)
}

// Trust accepts the grants of the checkout that taskr was run in, and returns them.
func (l *Loader) Trust() ([]string, error) {
	f, err := l.untrustedFile(l.Repo)
	if err != nil || f.detected {
		return nil, err
	}
	if _, err := l.newConfig(l.Repo, f); err != nil {
		return nil, err
	}
	return f.project.Lines(), l.recordTrust(f.project)
}
