package index

import (
	"crypto/sha1"
	"encoding/binary"
	"os"
)

// Encoder builds an index file from entries that are added in order.
type Encoder struct {
	data     []byte
	version  uint32
	count    uint32
	uid, gid uint32
}

// NewEncoder returns an encoder with room for about as many entries as expected.
func NewEncoder(expected int) *Encoder {
	const typicalEntrySize = 128
	return &Encoder{
		data:    make([]byte, headerSize, headerSize+expected*typicalEntrySize+hashSize),
		version: versionPlain,
		uid:     uint32(os.Geteuid()),
		gid:     uint32(os.Getegid()),
	}
}

// Add appends an entry for a file that the current user owns.
func (enc *Encoder) Add(e *Entry) {
	flags, extended := encodeFlags(e)
	var fixed [fixedEntrySize]byte
	encodeTime(fixed[ctimeStart:], e.Ctime)
	encodeTime(fixed[mtimeStart:], e.Mtime)
	binary.BigEndian.PutUint32(fixed[inodeStart:], e.Inode)
	binary.BigEndian.PutUint32(fixed[modeStart:], e.Mode)
	binary.BigEndian.PutUint32(fixed[uidStart:], enc.uid)
	binary.BigEndian.PutUint32(fixed[gidStart:], enc.gid)
	binary.BigEndian.PutUint32(fixed[sizeStart:], e.Size)
	copy(fixed[hashStart:], e.Hash[:])
	binary.BigEndian.PutUint16(fixed[flagsStart:], flags)

	start := len(enc.data)
	enc.data = append(enc.data, fixed[:]...)
	if extended != 0 {
		enc.data = binary.BigEndian.AppendUint16(enc.data, extended)
		enc.version = versionExtendedFlags
	}
	enc.data = append(enc.data, e.Name...)

	// At least one zero byte ends the name.
	var zeros [8]byte
	size := len(enc.data) - start
	enc.data = append(enc.data, zeros[:paddedSize(size+1)-size]...)
	enc.count++
}

// Finish returns the file.
func (enc *Encoder) Finish() []byte {
	copy(enc.data, signature)
	binary.BigEndian.PutUint32(enc.data[versionStart:], enc.version)
	binary.BigEndian.PutUint32(enc.data[countStart:], enc.count)
	checksum := sha1.Sum(enc.data)
	return append(enc.data, checksum[:]...)
}

func encodeTime(data []byte, nanoseconds int64) {
	binary.BigEndian.PutUint32(data, uint32(nanoseconds/nanosecondsPerSecond))
	binary.BigEndian.PutUint32(data[4:], uint32(nanoseconds%nanosecondsPerSecond))
}

func encodeFlags(e *Entry) (flags, extended uint16) {
	if e.SkipWorktree {
		extended |= flagSkipWorktree
	}
	if e.IntentToAdd {
		extended |= flagIntentToAdd
	}
	flags = uint16(e.Stage<<stageShift | min(len(e.Name), maxNameLength))
	if e.AssumeUnchanged {
		flags |= flagAssumeUnchanged
	}
	if extended != 0 {
		flags |= flagExtended
	}
	return flags, extended
}
