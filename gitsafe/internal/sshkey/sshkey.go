// Package sshkey finds the key that git's user.signingKey names, and signs with
// it as `ssh-keygen -Y sign` does. It starts no program.
package sshkey

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// Key signs by itself, or through an ssh-agent. It must be closed.
type Key struct {
	signer     ssh.Signer
	connection net.Conn
}

// Sign returns the armoured signature of a commit.
func (k *Key) Sign(commit io.Reader) (string, error) {
	signature, err := sshsig.Sign(commit, k.signer, sshsig.HashSHA512, "git")
	if err != nil {
		return "", err
	}
	return string(sshsig.Armor(signature)), nil
}

// Close ends the connection to the agent, if there is one.
func (k *Key) Close() {
	if k.connection != nil {
		k.connection.Close()
	}
}

// InAgent returns the agent's key for the text of a public key, or its first if that is empty.
func InAgent(socket, public string) (*Key, error) {
	if public == "" {
		return findInAgent(socket, nil)
	}
	wanted, _, _, _, err := ssh.ParseAuthorizedKey([]byte(public))
	if err != nil {
		return nil, fmt.Errorf("read the public key: %w", err)
	}
	return findInAgent(socket, wanted)
}

// InFile takes the path of either half of a key. What the files cannot do without a passphrase, the agent has to.
func InFile(socket, path string) (*Key, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	public, _, _, _, err := ssh.ParseAuthorizedKey(data)
	if err != nil {
		return fromPrivate(socket, path, data)
	}
	key, agentErr := findInAgent(socket, public)
	if agentErr == nil {
		return key, nil
	}
	private, err := os.ReadFile(strings.TrimSuffix(path, ".pub"))
	if err != nil {
		return nil, agentErr
	}
	signer, err := ssh.ParsePrivateKey(private)
	if err != nil || !isSame(signer.PublicKey(), public) {
		return nil, agentErr
	}
	return &Key{signer: signer}, nil
}

func fromPrivate(socket, path string, data []byte) (*Key, error) {
	signer, parseErr := ssh.ParsePrivateKey(data)
	if parseErr == nil {
		return &Key{signer: signer}, nil
	}
	var key *Key
	var err error
	if locked, isLocked := errors.AsType[*ssh.PassphraseMissingError](parseErr); isLocked && locked.PublicKey != nil {
		key, err = findInAgent(socket, locked.PublicKey)
	} else if public, readErr := os.ReadFile(path + ".pub"); readErr == nil && len(public) > 0 { // as for a hardware key
		key, err = InAgent(socket, string(public))
	} else {
		return nil, parseErr
	}
	if err != nil {
		return nil, fmt.Errorf("%w, and %w", parseErr, err)
	}
	return key, nil
}

func findInAgent(socket string, wanted ssh.PublicKey) (*Key, error) {
	if socket == "" {
		return nil, errors.New("SSH_AUTH_SOCK names no ssh-agent")
	}
	connection, err := net.Dial("unix", socket)
	if err != nil {
		return nil, fmt.Errorf("reach the ssh-agent: %w", err)
	}
	signers, err := agent.NewClient(connection).Signers()
	if err != nil {
		connection.Close()
		return nil, fmt.Errorf("list the keys of the ssh-agent: %w", err)
	}
	for _, signer := range signers {
		if wanted == nil || isSame(signer.PublicKey(), wanted) {
			return &Key{signer: signer, connection: connection}, nil
		}
	}
	connection.Close()
	return nil, errors.New("the ssh-agent does not have it")
}

func isSame(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
