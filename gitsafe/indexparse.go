package gitsafe

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe/internal/odb"
)

var errCutShort = errors.New("it is cut short")

// parseIndex returns the entries and the split index's extension, if any.
func parseIndex(data []byte) (entries []IndexEntry, link []byte, err error) {
	be, end := binary.BigEndian, len(data)-len(Hash{})
	if end < 12 || string(data[:7]) != "DIRC\x00\x00\x00" || data[7] < 2 || data[7] > 4 {
		return nil, nil, errors.New("it has no known header")
	}
	// With index.skipHash the checksum is zero.
	if sum := Hash(data[end:]); !sum.IsZero() && sum != sha1.Sum(data[:end]) {
		return nil, nil, errors.New("it does not match its checksum")
	}
	compressed, count, rest := data[7] == 4, int(be.Uint32(data[8:])), data[12:end]
	entries = make([]IndexEntry, 0, min(count, len(rest)/entryHead))
	for previous := ""; len(entries) < count; previous = entries[len(entries)-1].Name {
		var e IndexEntry
		if e, rest, err = parseIndexEntry(rest, previous, compressed); err != nil {
			return nil, nil, err
		}
		entries = append(entries, e)
	}
	for len(rest) > 0 {
		if len(rest) < 8 || int(be.Uint32(rest[4:])) > len(rest)-8 {
			return nil, nil, errCutShort
		}
		name, body := string(rest[:4]), rest[8:8+be.Uint32(rest[4:])]
		if name == "link" {
			link = body
		} else if name[0] > 'Z' && name != "sdir" {
			return nil, nil, fmt.Errorf("it needs the unknown extension %q", name)
		}
		rest = rest[8+len(body):]
	}
	return entries, link, nil
}

func parseIndexEntry(data []byte, previous string, compressed bool) (e IndexEntry, rest []byte, err error) {
	if len(data) < entryHead+2 {
		return e, nil, errCutShort
	}
	be := binary.BigEndian
	field := func(i int) uint32 { return be.Uint32(data[4*i:]) }
	e.Stamp = Stamp{int64(field(0))*second + int64(field(1)), int64(field(2))*second + int64(field(3)), field(5), field(9)}
	e.Mode, e.Hash = Mode(field(6)), Hash(data[40:])
	flags, at := be.Uint16(data[60:]), entryHead
	if e.Stage, e.assumeSet = int(flags>>12&3), flags&flagAssumeValid != 0; flags&flagExtended != 0 {
		e.Sparse, e.Intent, at = be.Uint16(data[at:])&flagSparse != 0, be.Uint16(data[at:])&flagIntent != 0, at+2
	}
	if compressed {
		drop, n := odb.Offset(data[at:])
		if drop < 0 || drop > len(previous) {
			return e, nil, errCutShort
		}
		e.Name, at = previous[:len(previous)-drop], at+n
	}
	length := bytes.IndexByte(data[at:], 0)
	next := at + length + 1
	if !compressed {
		next = (next + 7) &^ 7
	}
	if length < 0 || next > len(data) {
		return e, nil, errCutShort
	}
	e.Name += string(data[at : at+length])
	for name := range strings.SplitSeq(strings.TrimSuffix(e.Name, "/"), "/") {
		// In a split index a replacement has no name.
		if e.Name != "" && !(Entry{Name: name, Mode: Regular}).Storable() {
			return e, nil, fmt.Errorf("git refuses its path %q", e.Name)
		}
	}
	return e, data[next:], nil
}

// joinSplit applies a split index's deletions and replacements to the shared entries.
func joinSplit(shared, own []IndexEntry, bitmaps []byte) ([]IndexEntry, error) {
	if len(bitmaps) > 0 {
		deleted, rest, deletedErr := parseBitmap(bitmaps, len(shared))
		replaced, _, replacedErr := parseBitmap(rest, len(shared))
		if deletedErr != nil || replacedErr != nil || len(replaced) > len(own) {
			return nil, errors.New("its split bitmaps are malformed")
		}
		for _, i := range replaced {
			own[0].Name = shared[i].Name
			shared[i], own = own[0], own[1:]
		}
		for _, i := range deleted {
			shared[i].Name = ""
		}
	}
	entries := slices.DeleteFunc(slices.Concat(own, shared), func(e IndexEntry) bool { return e.Name == "" })
	sortIndex(entries)
	return slices.CompactFunc(entries, func(a, b IndexEntry) bool { return a.Name == b.Name && a.Stage == b.Stage }), nil
}

// parseBitmap returns the set positions of an EWAH bitmap, all below limit.
func parseBitmap(data []byte, limit int) (set []int, rest []byte, err error) {
	be := binary.BigEndian
	if len(data) < 12 || int(be.Uint32(data[4:])) > (len(data)-12)/8 {
		return nil, nil, errCutShort
	}
	words := data[8 : 8+8*int(be.Uint32(data[4:]))]
	rest = data[12+len(words):]
	for position, literals := 0, 0; len(words) > 0; words = words[8:] {
		word, length := be.Uint64(words), 64
		if literals--; literals < 0 { // a run of equal bits, and the count of the literal words after it
			literals, length, word = int(word>>33), 64*int(uint32(word>>1)), -(word & 1)
		}
		for i := 0; i < length && word != 0; i++ {
			if word>>(i%64)&1 == 0 {
				continue
			}
			if position+i >= limit {
				return nil, nil, errCutShort
			}
			set = append(set, position+i)
		}
		position += length
	}
	return set, rest, nil
}
