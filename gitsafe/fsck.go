package gitsafe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// This file has the rules of git fsck --strict, which hold for every new
// object. go-git's decoders do not apply them, since they must read old history.

var errTreeForm = errors.New("it is not in git's order and form")

// checkEntries checks the entries of a new tree, but not their order.
func checkEntries(entries []Entry) error {
	seen := make(map[string]bool, len(entries))
	for _, e := range entries {
		if !e.Storable() || !e.Mode.valid() {
			return refusedEntry(e.Name)
		}
		if seen[e.Name] || e.Hash.IsZero() {
			return fmt.Errorf("its entry %q is repeated or empty", e.Name)
		}
		seen[e.Name] = true
	}
	return nil
}

// checkTree checks the content of an imported tree.
func checkTree(data []byte) error {
	entries, err := decodeTree(Hash{}, data)
	if err != nil {
		return err
	}
	if err := checkEntries(entries); err != nil {
		return err
	}
	if !slices.IsSortedFunc(entries, Compare) {
		return errTreeForm
	}
	// Decoding hides odd and zero-padded modes. Encoding again brings them out.
	canonical, err := encodeTree(entries)
	if err != nil {
		return err
	}
	if !bytes.Equal(canonical, data) {
		return errTreeForm
	}
	return nil
}

// encodeTree returns the content of a tree whose entries are sorted.
func encodeTree(entries []Entry) ([]byte, error) {
	var encoded plumbing.MemoryObject
	if err := newTree(entries).Encode(&encoded); err != nil {
		return nil, err
	}
	content, err := encoded.Reader()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// commitForm matches the headers of a well-formed commit. It is compiled on
// first use, because every sandbox starts the binary again.
var commitForm = sync.OnceValue(func() *regexp.Regexp {
	const (
		hash      = `[0-9a-f]{40}\n`
		signature = `[^<>\n]* <[^<>\n]*> (0|[1-9][0-9]{0,17}) [+-][0-9]{4}\n`
	)
	return regexp.MustCompile(`^tree ` + hash +
		`(parent ` + hash + `)*` +
		`author ` + signature +
		`committer ` + signature +
		`(.+\n)*` + // any further headers
		`(\n|$)`)
})

// checkCommit checks the content of an imported commit.
func checkCommit(data []byte) error {
	if !commitForm().Match(data) || slices.Contains(data, 0) {
		return errors.New("git fsck would refuse it")
	}
	return nil
}
