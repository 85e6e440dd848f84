package index

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

var errBadBitmap = errors.New("its split bitmaps are malformed")

// sharedIndex returns the name of the shared index that f builds on, or zero,
// and the bitmaps that say what f changes in it.
func (f File) sharedIndex() (name plumbing.Hash, bitmaps []byte) {
	if len(f.link) < hashSize {
		return plumbing.ZeroHash, nil
	}
	return plumbing.Hash(f.link), f.link[hashSize:]
}

// mergeSplit applies a split index to the entries of its shared index. The
// first of its own entries replace shared ones, and the others are additions.
func mergeSplit(shared, own []Entry, bitmaps []byte) ([]Entry, error) {
	deleted, replaced, err := decodeBitmaps(bitmaps, len(shared))
	if err != nil {
		return nil, err
	}
	if len(replaced) > len(own) {
		return nil, errBadBitmap
	}
	for i, position := range replaced {
		replacement := own[i]
		replacement.Name = shared[position].Name // git does not repeat the name
		shared[position] = replacement
	}
	for _, position := range deleted {
		shared[position].Name = ""
	}

	// Additions come first, so that they win over a shared entry of the same name.
	entries := slices.Concat(own[len(replaced):], shared)
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Name == "" })
	slices.SortStableFunc(entries, compare)
	return slices.CompactFunc(entries, func(a, b Entry) bool { return compare(a, b) == 0 }), nil
}

// decodeBitmaps returns the positions, all below limit, of the shared entries
// that are deleted and of those that are replaced.
func decodeBitmaps(data []byte, limit int) (deleted, replaced []int, err error) {
	if len(data) == 0 {
		return nil, nil, nil
	}
	deleted, data, err = decodeBitmap(data, limit)
	if err != nil {
		return nil, nil, err
	}
	replaced, _, err = decodeBitmap(data, limit)
	if err != nil {
		return nil, nil, err
	}
	return deleted, replaced, nil
}

// An EWAH bitmap is a count of bits, a count of words, the words, and the
// position of the last marker word.
const (
	wordCountStart    = 4
	wordsStart        = 8
	bitmapTrailerSize = 4
	wordSize          = 8
	wordBits          = 64
)

// decodeBitmap returns the positions that are set in the EWAH bitmap at the
// start of data, and what follows it.
//
// A marker word describes a run of equal bits, and says how many literal words
// follow before the next marker.
func decodeBitmap(data []byte, limit int) (set []int, rest []byte, err error) {
	if len(data) < wordsStart+bitmapTrailerSize {
		return nil, nil, errBadBitmap
	}
	wordsEnd := wordsStart + wordSize*int(binary.BigEndian.Uint32(data[wordCountStart:]))
	if wordsEnd+bitmapTrailerSize > len(data) {
		return nil, nil, errBadBitmap
	}
	position := 0
	literalsLeft := 0
	for encoded := range slices.Chunk(data[wordsStart:wordsEnd], wordSize) {
		word := binary.BigEndian.Uint64(encoded)
		if literalsLeft > 0 {
			for bit := range wordBits {
				if word>>bit&1 == 1 {
					set = append(set, position+bit)
				}
			}
			position += wordBits
			literalsLeft--
			continue
		}
		runIsSet := word&1 == 1
		runLength := wordBits * int(uint32(word>>1))
		if runIsSet && runLength > 0 {
			if position+runLength > limit {
				return nil, nil, errBadBitmap
			}
			for i := range runLength {
				set = append(set, position+i)
			}
		}
		// Past the limit every position is equally wrong, and must not overflow.
		position = min(position+runLength, limit)
		literalsLeft = int(word >> 33)
	}
	if len(set) > 0 && slices.Max(set) >= limit {
		return nil, nil, errBadBitmap
	}
	return set, data[wordsEnd+bitmapTrailerSize:], nil
}
