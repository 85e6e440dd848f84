package gitsafe

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Mode is the kind of a tree's entry. The zero value means no entry.
type Mode uint32

// The modes that git stores.
const (
	Dir        = Mode(filemode.Dir)
	Regular    = Mode(filemode.Regular)
	Executable = Mode(filemode.Executable)
	Symlink    = Mode(filemode.Symlink)
	Submodule  = Mode(filemode.Submodule)
)

// IsFile reports whether m is a regular file, executable or not.
func (m Mode) IsFile() bool { return m == Regular || m == Executable }

// Entry is one name in a tree or, in a listing, one whole path.
type Entry struct {
	Name string
	Mode Mode
	Hash Hash
}

// maxDepth is where git itself gives up.
const maxDepth = 2048

// Compare orders entries as git does: a directory sorts as if its name ended in a slash.
func Compare(a, b Entry) int {
	n := min(len(a.Name), len(b.Name))
	if order := strings.Compare(a.Name[:n], b.Name[:n]); order != 0 {
		return order
	}
	next := func(e Entry) byte {
		switch {
		case len(e.Name) > n:
			return e.Name[n]
		case e.Mode == Dir:
			return '/'
		}
		return 0
	}
	return cmp.Compare(next(a), next(b))
}

// Storable reports whether git accepts an entry. It refuses any name that some
// file system reads as .git, and a .gitmodules that is no file.
func (e Entry) Storable() bool {
	if e.Name == "" || e.Name == "." || e.Name == ".." || strings.ContainsAny(e.Name, "/\x00") {
		return false
	}
	if first := e.Name[0]; first != '.' && first|0x20 != 'g' && first < 0x80 && !strings.Contains(e.Name, `\`) {
		return true
	}
	folded := strings.ToLower(strings.Map(func(r rune) rune {
		if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
			return -1 // HFS+ ignores these
		}
		return r
	}, e.Name))
	for part := range strings.SplitSeq(folded, `\`) {
		part, _, _ = strings.Cut(part, ":")
		part = strings.TrimRight(part, ". ")
		if part == ".git" || part == "git~1" || !e.Mode.IsFile() && (part == ".gitmodules" || part == "gitmod~1") {
			return false
		}
	}
	return true
}

// Tree returns a tree's entries, in git's order. The zero hash is the empty tree.
func (s *Store) Tree(h Hash) ([]Entry, error) {
	// git knows the empty tree without storing it.
	if h.IsZero() || h[0] == 0x4b && h.String() == "4b825dc642cb6eb9a060e54bf8d69288fbee4904" {
		return nil, nil
	}
	data, err := s.read(h, plumbing.TreeObject)
	if err != nil {
		return nil, err
	}
	entries, err := parseTree(data)
	if err != nil {
		return nil, fmt.Errorf("tree %s: %w", h, err)
	}
	return entries, nil
}

func parseTree(data []byte) ([]Entry, error) {
	entries := make([]Entry, 0, len(data)/32)
	for text := string(data); text != ""; {
		digits, rest, _ := strings.Cut(text, " ")
		name, rest, _ := strings.Cut(rest, "\x00")
		mode, err := strconv.ParseUint(digits, 8, 32)
		e := Entry{Name: name, Mode: Mode(mode)}
		if err != nil || copy(e.Hash[:], rest) < len(e.Hash) {
			return nil, errors.New("it is malformed")
		}
		if e.Mode&^0o777 == Regular&^0o777 { // early git stored further permission bits
			if e.Mode = Regular; mode&0o100 != 0 {
				e.Mode = Executable
			}
		}
		if !e.Storable() || !e.Mode.IsFile() && e.Mode != Dir && e.Mode != Symlink && e.Mode != Submodule {
			return nil, fmt.Errorf("git refuses its entry %q", name)
		}
		entries, text = append(entries, e), rest[len(e.Hash):]
	}
	return entries, nil
}

func encodeTree(entries []Entry) []byte {
	var data []byte
	for _, e := range entries {
		data = append(append(strconv.AppendUint(data, uint64(e.Mode), 8), ' '), e.Name...)
		data = append(append(data, 0), e.Hash[:]...)
	}
	return data
}

// checkTree applies the rules that parseTree, which must read old history, does not.
func checkTree(data []byte) error {
	entries, err := parseTree(data)
	if err != nil {
		return err
	}
	names := map[string]bool{}
	for _, e := range entries {
		if names[e.Name] || e.Hash.IsZero() {
			return fmt.Errorf("its entry %q is repeated or empty", e.Name)
		}
		names[e.Name] = true
	}
	if !slices.IsSortedFunc(entries, Compare) || !bytes.Equal(encodeTree(entries), data) {
		return errors.New("it is not in git's order and form")
	}
	return nil
}

// WriteTree sorts entries and stores them.
func (s *Store) WriteTree(entries []Entry) (Hash, error) {
	slices.SortFunc(entries, Compare)
	data := encodeTree(entries)
	if err := checkTree(data); err != nil {
		return Hash{}, fmt.Errorf("new tree: %w", err)
	}
	return s.writeBytes(plumbing.TreeObject, data)
}

// Lookup returns the entry at a path, whose mode is zero if there is none.
func (s *Store) Lookup(tree Hash, path string) (Entry, error) {
	found := Entry{Mode: Dir, Hash: tree}
	for name := range strings.SplitSeq(path, "/") {
		if found.Mode != Dir {
			return Entry{}, nil
		}
		entries, err := s.Tree(found.Hash)
		i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
		if i < 0 {
			return Entry{}, err
		}
		found = entries[i]
	}
	return found, nil
}
