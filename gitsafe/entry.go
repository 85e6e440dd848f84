package gitsafe

import (
	"cmp"
	"strings"
	"unicode/utf8"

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

// valid reports whether m is one of the modes that git stores.
func (m Mode) valid() bool { return m.IsFile() || m == Dir || m == Symlink || m == Submodule }

// Entry is one name in a tree or, in a listing, one whole path.
type Entry struct {
	Name string
	Mode Mode
	Hash Hash
}

// Compare orders entries as git does: a directory sorts as if its name ended in a slash.
func Compare(a, b Entry) int {
	shared := min(len(a.Name), len(b.Name))
	if order := strings.Compare(a.Name[:shared], b.Name[:shared]); order != 0 {
		return order
	}
	return cmp.Compare(a.sortByte(shared), b.sortByte(shared))
}

// sortByte returns the byte by which e sorts at a position in, or just past, its name.
func (e Entry) sortByte(position int) byte {
	switch {
	case position < len(e.Name):
		return e.Name[position]
	case e.Mode == Dir:
		return '/'
	}
	return 0
}

// Storable reports whether git accepts an entry. It refuses any name that some
// file system reads as .git, and a .gitmodules that is no file.
func (e Entry) Storable() bool {
	if e.Name == "" || e.Name == "." || e.Name == ".." {
		return false
	}
	// This runs for each part of each path in an index, and ContainsAny is several times slower.
	if strings.Contains(e.Name, "/") || strings.Contains(e.Name, "\x00") {
		return false
	}
	if !mayBeReserved(e.Name) {
		return true
	}
	// Windows separates paths with backslashes.
	for component := range strings.SplitSeq(e.Name, `\`) {
		switch foldName(component) {
		case ".git", "git~1": // the second is Windows' short form
			return false
		case ".gitmodules", "gitmod~1":
			if !e.Mode.IsFile() {
				return false
			}
		}
	}
	return true
}

// mayBeReserved is a quick test that spares most names the cost of [foldName].
func mayBeReserved(name string) bool {
	switch name[0] {
	case '.', 'g', 'G':
		return true
	}
	return name[0] >= utf8.RuneSelf || strings.Contains(name, `\`)
}

// foldName removes the differences between names that HFS+ or NTFS ignores.
func foldName(name string) string {
	name = strings.ToLower(strings.Map(dropIgnoredByHFS, name))
	name, _, _ = strings.Cut(name, ":") // what follows names an NTFS data stream
	return strings.TrimRight(name, ". ")
}

// dropIgnoredByHFS maps the invisible characters that HFS+ ignores to nothing.
func dropIgnoredByHFS(r rune) rune {
	switch {
	case 0x200c <= r && r <= 0x200f,
		0x202a <= r && r <= 0x202e,
		0x206a <= r && r <= 0x206f,
		r == 0xfeff:
		return -1
	}
	return r
}
