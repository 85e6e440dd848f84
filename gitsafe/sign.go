package gitsafe

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/taskr-dev/taskr/gitsafe/internal/sshkey"
)

// ErrSignsByProgram means that the user's git signs commits in a way that takes a program, such as gpg.
var ErrSignsByProgram = errors.New("your git signs with a program that taskr does not run")

// Signer signs commits with the user's SSH key, in this process.
type Signer struct{ key *sshkey.Key }

// Close lets go of the key. It does nothing for a nil Signer.
func (s *Signer) Close() {
	if s != nil {
		s.key.Close()
	}
}

// OpenSigner returns nil if the user's git does not sign commits.
func (r *Repo) OpenSigner() (*Signer, error) {
	if !r.config.IsTrue("commit.gpgsign") {
		return nil, nil
	}
	values := r.config.Values
	if format := cmp.Or(values["gpg.format"], "openpgp"); format != "ssh" {
		return nil, fmt.Errorf("%w (gpg.format is %s)", ErrSignsByProgram, format)
	}
	key, err := r.findSigningKey()
	if err == nil {
		return &Signer{key: key}, nil
	}
	if errors.Is(err, ErrSignsByProgram) {
		return nil, err
	}
	if program := values["gpg.ssh.program"]; program != "" && filepath.Base(program) != "ssh-keygen" {
		return nil, fmt.Errorf("%w (gpg.ssh.program)", ErrSignsByProgram)
	}
	return nil, &RepoError{
		Problem: "your git signs commits, and the key of user.signingKey cannot be used: " + err.Error(),
		Remedy:  "load it with `ssh-add`, or land unsigned with --no-sign",
	}
}

func (r *Repo) findSigningKey() (*sshkey.Key, error) {
	socket := r.env["SSH_AUTH_SOCK"]
	if path := r.signingKeyPath(); path != "" {
		return sshkey.InFile(socket, path)
	}
	if text := r.config.Values["user.signingkey"]; text != "" {
		return sshkey.InAgent(socket, strings.TrimPrefix(text, "key::"))
	}
	switch r.config.Values["gpg.ssh.defaultkeycommand"] {
	case "":
		return nil, errors.New("it is not set")
	case "ssh-add -L":
		return sshkey.InAgent(socket, "")
	}
	return nil, fmt.Errorf("%w (gpg.ssh.defaultKeyCommand)", ErrSignsByProgram)
}

// signingKeyPath is empty unless user.signingKey names the file of an SSH key.
func (r *Repo) signingKeyPath() string {
	name := r.config.Values["user.signingkey"]
	isText := strings.HasPrefix(name, "key::") || strings.HasPrefix(name, "ssh-")
	if name == "" || isText || r.config.Values["gpg.format"] != "ssh" {
		return ""
	}
	return r.config.Path(name, cmp.Or(r.Root, r.GitDir))
}

func (s *Signer) sign(commit *object.Commit) error {
	unsigned := &plumbing.MemoryObject{}
	if err := commit.EncodeWithoutSignature(unsigned); err != nil {
		return err
	}
	text, err := unsigned.Reader()
	if err != nil {
		return err
	}
	commit.PGPSignature, err = s.key.Sign(text)
	return err
}
