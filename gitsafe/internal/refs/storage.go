// Package refs reads git's loose and packed refs, and is the reference storage
// on which go-git works.
package refs

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"golang.org/x/sys/unix"
)

// SymbolicPrefix starts a ref file that names another ref.
const SymbolicPrefix = "ref: "

const hashDigits = 2 * len(plumbing.ZeroHash)

// Storage is the refs that one worktree sees.
//
// As a [storer.ReferenceStorer] it only reads. That interface's writes carry no
// reflog message and cannot make a deletion conditional, and every change that
// taskr makes needs one or the other.
type Storage struct {
	GitDir, CommonDir string
}

var _ storer.ReferenceStorer = Storage{}

// Visitor receives a ref and the object that it leads to.
type Visitor func(plumbing.ReferenceName, plumbing.Hash)

// ParseHash parses a whole object name. Unlike [plumbing.NewHash], it says
// whether the text was one.
func ParseHash(text string) (id plumbing.Hash, ok bool) {
	if len(text) != hashDigits {
		return plumbing.ZeroHash, false
	}
	if _, err := hex.Decode(id[:], []byte(text)); err != nil {
		return plumbing.ZeroHash, false
	}
	return id, true
}

// LoosePath returns where a ref lies if it is not packed.
func (s Storage) LoosePath(name plumbing.ReferenceName) string {
	if IsShared(name) {
		return filepath.Join(s.CommonDir, name.String())
	}
	return filepath.Join(s.GitDir, name.String())
}

// Reference reads one ref, without following it if it is symbolic.
func (s Storage) Reference(name plumbing.ReferenceName) (*plumbing.Reference, error) {
	if !ValidName(name) {
		return nil, plumbing.ErrReferenceNotFound
	}
	// git pack-refs writes the packed ref before it removes the loose one, so
	// reading in the other order cannot miss both.
	data, err := os.ReadFile(s.LoosePath(name))
	notLoose := errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EISDIR) || errors.Is(err, unix.ENOTDIR)
	if notLoose {
		return s.packedReference(name)
	}
	if err != nil {
		return nil, fmt.Errorf("read ref %s: %w", name, err)
	}
	return parseLoose(name, string(data))
}

func parseLoose(name plumbing.ReferenceName, text string) (*plumbing.Reference, error) {
	if target, ok := strings.CutPrefix(text, SymbolicPrefix); ok {
		return plumbing.NewSymbolicReference(name, plumbing.ReferenceName(strings.TrimSpace(target))), nil
	}
	// More may follow the hash, as in FETCH_HEAD.
	id, ok := ParseHash(text[:min(len(text), hashDigits)])
	if !ok {
		return nil, damaged(name)
	}
	return plumbing.NewHashReference(name, id), nil
}

func damaged(name plumbing.ReferenceName) error {
	return fmt.Errorf("ref %s is damaged; `git reflog` may have its last value", name)
}

func (s Storage) packedReference(name plumbing.ReferenceName) (*plumbing.Reference, error) {
	var found *plumbing.Reference
	err := s.eachPacked(name.String(), func(packed plumbing.ReferenceName, id plumbing.Hash) {
		if packed == name {
			found = plumbing.NewHashReference(name, id)
		}
	})
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, plumbing.ErrReferenceNotFound
	}
	return found, nil
}

// Resolve returns the object that a ref leads to, or zero if there is no such ref.
func (s Storage) Resolve(name plumbing.ReferenceName) (plumbing.Hash, error) {
	ref, err := storer.ResolveReference(s, name)
	switch {
	case errors.Is(err, plumbing.ErrReferenceNotFound):
		return plumbing.ZeroHash, nil
	case errors.Is(err, storer.ErrMaxResolveRecursion):
		return plumbing.ZeroHash, damaged(name)
	case err != nil:
		return plumbing.ZeroHash, err
	}
	return ref.Hash(), nil
}

// Each visits the refs below a prefix that ends in a slash. A ref that is both
// packed and loose is visited twice, and the later value is the true one. Loose
// refs that are damaged or lead nowhere are left out.
func (s Storage) Each(prefix string, visit Visitor) error {
	// As in Reference, the loose refs are read first.
	loose := s.resolveLoose(prefix)
	if err := s.eachPacked(prefix, visit); err != nil {
		return err
	}
	for name, id := range loose {
		visit(name, id)
	}
	return nil
}

func (s Storage) resolveLoose(prefix string) map[plumbing.ReferenceName]plumbing.Hash {
	found := map[plumbing.ReferenceName]plumbing.Hash{}
	var search func(prefix string)
	search = func(prefix string) {
		entries, err := os.ReadDir(filepath.Join(s.CommonDir, prefix))
		if err != nil {
			return // git removes a directory once it holds no loose ref
		}
		for _, entry := range entries {
			name := plumbing.ReferenceName(prefix + entry.Name())
			if entry.IsDir() {
				search(name.String() + "/")
			} else if id, err := s.Resolve(name); err == nil && !id.IsZero() {
				found[name] = id
			}
		}
	}
	search(prefix)
	return found
}

// IterReferences iterates over everything below refs/, with symbolic refs resolved.
func (s Storage) IterReferences() (storer.ReferenceIter, error) {
	latest := map[plumbing.ReferenceName]plumbing.Hash{}
	err := s.Each("refs/", func(name plumbing.ReferenceName, id plumbing.Hash) { latest[name] = id })
	if err != nil {
		return nil, err
	}
	var all []*plumbing.Reference
	for name, id := range latest {
		all = append(all, plumbing.NewHashReference(name, id))
	}
	return storer.NewReferenceSliceIter(all), nil
}

// CountLooseRefs counts the usable refs below refs/ that have a file of their own.
func (s Storage) CountLooseRefs() (int, error) { return len(s.resolveLoose("refs/")), nil }

var errReadOnly = fmt.Errorf("change a ref through go-git: %w", errors.ErrUnsupported)

// SetReference always fails; see [Storage].
func (Storage) SetReference(*plumbing.Reference) error { return errReadOnly }

// CheckAndSetReference always fails; see [Storage].
func (Storage) CheckAndSetReference(_, _ *plumbing.Reference) error { return errReadOnly }

// RemoveReference always fails; see [Storage].
func (Storage) RemoveReference(plumbing.ReferenceName) error { return errReadOnly }

// PackRefs always fails; see [Storage].
func (Storage) PackRefs() error { return errReadOnly }
