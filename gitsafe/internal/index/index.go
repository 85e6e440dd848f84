// Package index decodes and encodes git's index file, as gitformat-index(5)
// describes it. It reads versions 2 to 4, split and sparse indexes, and those
// without a checksum. It does not judge the paths in them.
package index

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// Entry is one path of an index. In a sparse index it may be a whole directory,
// whose name ends in a slash.
type Entry struct {
	Name string
	Mode uint32
	Hash plumbing.Hash
	// Stage is not zero during a conflict.
	Stage int

	// Ctime and Mtime are in nanoseconds.
	Ctime, Mtime int64
	Inode, Size  uint32

	AssumeUnchanged bool
	SkipWorktree    bool
	IntentToAdd     bool
}

// The file's header is the signature, the version and the number of entries.
const (
	signature    = "DIRC"
	versionStart = 4
	countStart   = 8
	headerSize   = 12
	hashSize     = len(plumbing.ZeroHash)
)

const (
	versionPlain           = 2
	versionExtendedFlags   = 3
	versionCompressedNames = 4
)

// Where each field of an entry starts. A time is seconds and then nanoseconds.
// The extended flags, if any, and the name follow these fields.
const (
	ctimeStart     = 0
	mtimeStart     = 8
	inodeStart     = 20
	modeStart      = 24
	uidStart       = 28
	gidStart       = 32
	sizeStart      = 36
	hashStart      = 40
	flagsStart     = 60
	fixedEntrySize = 62
)

// An entry's flags.
const (
	flagAssumeUnchanged = 0x8000
	flagExtended        = 0x4000
	stageShift          = 12
	stageMask           = 0b11
	maxNameLength       = 0xfff
)

// An entry's extended flags.
const (
	flagSkipWorktree = 0x4000
	flagIntentToAdd  = 0x2000
)

const nanosecondsPerSecond = int64(time.Second)

// paddedSize rounds an entry's size up to a multiple of eight, as versions 2 and 3 do.
func paddedSize(size int) int { return (size + 7) &^ 7 }

// compare is the order of the entries in an index.
func compare(a, b Entry) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Stage, b.Stage))
}

// ReadFile returns the entries of an index. If that is split, they include
// those of the shared index beside it.
func ReadFile(path string) ([]Entry, error) {
	own, err := decodeFile(path)
	if err != nil {
		return nil, err
	}
	sharedName, bitmaps := own.sharedIndex()
	if sharedName.IsZero() {
		return own.Entries, nil
	}
	shared, err := decodeFile(filepath.Join(filepath.Dir(path), "sharedindex."+sharedName.String()))
	if err != nil {
		return nil, fmt.Errorf("read its shared index: %w", err)
	}
	return mergeSplit(shared.Entries, own.Entries, bitmaps)
}

func decodeFile(path string) (File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return File{}, err
	}
	return Decode(data)
}
