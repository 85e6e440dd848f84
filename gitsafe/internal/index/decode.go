package index

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/taskr-dev/taskr/gitsafe/internal/varint"
)

var errCutShort = errors.New("it is cut short")

// File is the content of one index file.
type File struct {
	// Entries of a split index are only those that differ from the shared
	// index, and some have no name.
	Entries []Entry
	// link is the extension that makes an index a split one.
	link []byte
	// resolveUndo is the extension in which git remembers the conflicts that `git add` has ended.
	resolveUndo []byte
}

// Resolved returns the stages that the paths had whose conflicts have been marked as resolved.
// Each path is stored as its name and three octal modes, each ended by a zero byte,
// and then a hash for each mode that is not zero.
func (f File) Resolved() []Entry {
	var entries []Entry
	for rest := f.resolveUndo; ; {
		fields := bytes.SplitN(rest, []byte{0}, 5)
		if len(fields) < 5 {
			return entries
		}
		rest = fields[4]
		for stage := 1; stage <= 3; stage++ {
			mode, err := strconv.ParseUint(string(fields[stage]), 8, 32)
			if err == nil && mode == 0 {
				continue
			}
			if err != nil || len(rest) < hashSize {
				return entries
			}
			entries = append(entries, Entry{Name: string(fields[0]), Mode: uint32(mode), Hash: plumbing.Hash(rest[:hashSize]), Stage: stage})
			rest = rest[hashSize:]
		}
	}
}

// version returns the version of an index file, or zero if it has no header.
func version(data []byte) uint32 {
	if len(data) < headerSize+hashSize || !bytes.HasPrefix(data, []byte(signature)) {
		return 0
	}
	return binary.BigEndian.Uint32(data[versionStart:])
}

// HasCompressedNames reports whether each name in an index file builds on the
// one before. Such a file can decode to far more than its own size.
func HasCompressedNames(data []byte) bool { return version(data) == versionCompressedNames }

// Decode parses one index file.
func Decode(data []byte) (File, error) {
	if v := version(data); v < versionPlain || v > versionCompressedNames {
		return File{}, errors.New("it has no known header")
	}
	body := data[:len(data)-hashSize]
	checksum := plumbing.Hash(data[len(body):])
	// With index.skipHash, git writes zeros.
	if !checksum.IsZero() && checksum != sha1.Sum(body) {
		return File{}, errors.New("it does not match its checksum")
	}

	d := decoder{rest: body[headerSize:], compressedNames: HasCompressedNames(data)}
	count := int(binary.BigEndian.Uint32(body[countStart:]))
	if count > len(d.rest)/fixedEntrySize {
		return File{}, errCutShort
	}
	entries := make([]Entry, count)
	for i := range entries {
		if err := d.readEntry(&entries[i]); err != nil {
			return File{}, err
		}
	}
	file := File{Entries: entries}
	if err := d.readExtensions(&file); err != nil {
		return File{}, err
	}
	return file, nil
}

type decoder struct {
	rest            []byte
	compressedNames bool
	previousName    string
}

func (d *decoder) readEntry(e *Entry) error {
	data := d.rest
	// Even the shortest entry has two bytes after its fixed fields.
	if len(data) < fixedEntrySize+2 {
		return errCutShort
	}
	e.Ctime = decodeTime(data[ctimeStart:])
	e.Mtime = decodeTime(data[mtimeStart:])
	e.Inode = binary.BigEndian.Uint32(data[inodeStart:])
	e.Mode = binary.BigEndian.Uint32(data[modeStart:])
	e.Size = binary.BigEndian.Uint32(data[sizeStart:])
	e.Hash = plumbing.Hash(data[hashStart:])

	flags := binary.BigEndian.Uint16(data[flagsStart:])
	e.Stage = int(flags >> stageShift & stageMask)
	e.AssumeUnchanged = flags&flagAssumeUnchanged != 0
	size := fixedEntrySize
	if flags&flagExtended != 0 {
		extended := binary.BigEndian.Uint16(data[size:])
		e.SkipWorktree = extended&flagSkipWorktree != 0
		e.IntentToAdd = extended&flagIntentToAdd != 0
		size += 2
	}

	name, nameSize, err := d.decodeName(data[size:])
	if err != nil {
		return err
	}
	e.Name = name
	size += nameSize
	if !d.compressedNames {
		size = paddedSize(size)
	}
	if size > len(data) {
		return errCutShort
	}
	d.previousName = name
	d.rest = data[size:]
	return nil
}

func decodeTime(data []byte) int64 {
	seconds := int64(binary.BigEndian.Uint32(data))
	nanoseconds := int64(binary.BigEndian.Uint32(data[4:]))
	return seconds*nanosecondsPerSecond + nanoseconds
}

// decodeName returns the name at the start of data, and the bytes that it takes.
func (d *decoder) decodeName(data []byte) (name string, size int, err error) {
	prefix := ""
	if d.compressedNames {
		// A number says how much to drop from the end of the previous name.
		var drop int
		drop, size = varint.Decode(data)
		if drop < 0 || drop > len(d.previousName) {
			return "", 0, errCutShort
		}
		prefix = d.previousName[:len(d.previousName)-drop]
	}
	length := bytes.IndexByte(data[size:], 0)
	if length < 0 {
		return "", 0, errCutShort
	}
	return prefix + string(data[size:size+length]), size + length + 1, nil
}

// readExtensions keeps the bodies of the extensions that taskr uses.
// Each extension is a name of four letters, a 32-bit size and a body.
func (d *decoder) readExtensions(file *File) error {
	const nameSize, extensionHeaderSize = 4, 8
	for len(d.rest) > 0 {
		if len(d.rest) < extensionHeaderSize {
			return errCutShort
		}
		name := string(d.rest[:nameSize])
		end := extensionHeaderSize + int(binary.BigEndian.Uint32(d.rest[nameSize:]))
		if end > len(d.rest) {
			return errCutShort
		}
		optional := name[0] <= 'Z'
		switch {
		case name == "link":
			file.link = d.rest[extensionHeaderSize:end]
		case name == "REUC":
			file.resolveUndo = d.rest[extensionHeaderSize:end]
		case name == "sdir": // only announces that entries may be directories
		case !optional:
			return fmt.Errorf("it needs the unknown extension %q", name)
		}
		d.rest = d.rest[end:]
	}
	return nil
}
