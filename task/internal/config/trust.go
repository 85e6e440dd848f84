package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// trustFile returns the file that records the user's acceptance of exactly these
// lines in this repository, and its text. Both are stored state.
func (l *Loader) trustFile(lines []string) (path, text string) {
	text = l.Repo.CommonDir + "\n" + strings.Join(lines, "\n") + "\n"
	return l.User.home.TrustFile(text), text
}

func (l *Loader) isAccepted(lines ...string) bool {
	path, _ := l.trustFile(lines)
	return len(lines) == 0 || statedir.Exists(path)
}

func (l *Loader) accept(lines ...string) error {
	path, text := l.trustFile(lines)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return fmt.Errorf("record your trust: %w", err)
	}
	return statedir.WriteFile(path, []byte(text), 0o600)
}

// grantLines states the grants of the file that need trust. Detection grants only caches, which need none.
func (f *file) grantLines() []string {
	if f.detected {
		return nil
	}
	return f.project.Lines()
}

// trustLines states all that the user has to accept before a file is used.
func (l *Loader) trustLines(f *file) []string {
	return slices.Concat(f.grantLines(), l.credentialLines(f))
}

// checkTrust returns an error unless the user has accepted all of a file's trustLines.
func (l *Loader) checkTrust(f *file) error {
	if !l.isAccepted(f.grantLines()...) {
		return problem.Usage(f.project.Source.Path+" has grants that you have not accepted", "read its [sandbox] and [agents], then run `taskr trust`")
	}
	for _, line := range l.credentialLines(f) {
		if !l.isAccepted(line) {
			return problem.Usage("you have not accepted this: "+line, "if it is right, run `taskr trust`; otherwise give the registry a token_env")
		}
	}
	return nil
}

// recordTrust accepts the grants as a whole and each credential by itself. So the
// grants stay accepted when a credential comes or goes, as with a variable that is not always set.
func (l *Loader) recordTrust(f *file) error {
	if err := l.accept(f.grantLines()...); err != nil {
		return err
	}
	for _, line := range l.credentialLines(f) {
		if err := l.accept(line); err != nil {
			return err
		}
	}
	return nil
}

// userAccepts asks the user about a file, if it can.
func (l *Loader) userAccepts(f *file) bool {
	return l.AskTrust != nil && l.AskTrust(f.project.Source.Path, l.trustLines(f))
}

// requireTrust asks the user about what is new.
func (l *Loader) requireTrust(f *file) error {
	untrusted := l.checkTrust(f)
	if untrusted == nil || !l.userAccepts(f) {
		return untrusted
	}
	return l.recordTrust(f)
}

// Trust accepts the grants of the checkout that taskr was run in, and returns them.
func (l *Loader) Trust() ([]string, error) {
	f, err := l.untrustedFile(l.Repo)
	if err != nil {
		return nil, err
	}
	lines := l.trustLines(f)
	if f.detected && len(lines) == 0 {
		return nil, nil
	}
	if _, err := l.newConfig(l.Repo, f); err != nil {
		return nil, err
	}
	return lines, l.recordTrust(f)
}
