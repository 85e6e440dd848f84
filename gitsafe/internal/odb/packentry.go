package odb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/taskr-dev/taskr/gitsafe/internal/varint"
)

const (
	packHeaderSize = 12
	// invalidOffset lies in the pack's header, where no entry can start.
	invalidOffset = 0
	// maxCompression is the best ratio that deflate can reach.
	maxCompression = 1032
	// maxDeltaChain is far above git's own limit, and ends a chain that is a cycle.
	maxDeltaChain = 10_000
)

var errMalformed = errors.New("malformed pack entry")

// An entry is one object in a pack: whole, or as a delta against another entry.
type entry struct {
	offset int
	kind   plumbing.ObjectType
	// size is the length of the data once it is inflated.
	size int64
	// baseOffset is the entry to which a delta applies.
	baseOffset int
	// compressed starts with the entry's data, and runs to the end of the pack.
	compressed []byte
}

// entryAt parses the header of the entry at an offset.
func (p *pack) entryAt(offset int) (entry, error) {
	if offset < packHeaderSize || offset >= len(p.data)-hashSize {
		return entry{}, errMalformed
	}
	// The first byte has a continuation bit, the type, and the size's low four bits.
	first := p.data[offset]
	rest := p.data[offset+1:]
	e := entry{
		offset: offset,
		kind:   plumbing.ObjectType(first >> 4 & 0b111),
		size:   int64(first & 0b1111),
	}
	if first&0x80 != 0 {
		highBits, n := binary.Uvarint(rest)
		if n <= 0 || highBits > 1<<50 {
			return entry{}, errMalformed
		}
		e.size |= int64(highBits) << 4
		rest = rest[n:]
	}

	switch e.kind {
	case plumbing.CommitObject, plumbing.TreeObject, plumbing.BlobObject, plumbing.TagObject:
		e.compressed = rest
	case plumbing.OFSDeltaObject:
		distance, n := varint.Decode(rest)
		e.baseOffset = offset - distance
		e.compressed = rest[n:]
	case plumbing.REFDeltaObject:
		if len(rest) < hashSize {
			return entry{}, errMalformed
		}
		baseOffset, ok := p.find(plumbing.Hash(rest))
		if !ok {
			return entry{}, errMalformed
		}
		e.baseOffset = baseOffset
		e.compressed = rest[hashSize:]
	default:
		return entry{}, errMalformed
	}
	if e.size > int64(len(e.compressed))*maxCompression {
		return entry{}, errMalformed
	}
	return e, nil
}

// inflate returns the entry's data.
func (e entry) inflate(z *inflater) ([]byte, error) {
	inflated, err := z.fromMemory(e.compressed)
	if err != nil {
		return nil, err
	}
	data := make([]byte, e.size)
	if _, err := io.ReadFull(inflated, data); err != nil {
		return nil, err
	}
	return data, nil
}

// open returns the object at an offset.
func (p *pack) open(offset int, z *inflater, cache *baseCache) (stream, error) {
	e, err := p.entryAt(offset)
	if err != nil {
		return stream{}, err
	}
	if !e.kind.IsDelta() {
		content, err := z.fromMemory(e.compressed)
		return stream{kind: e.kind, size: e.size, content: content}, err
	}
	object, err := p.applyDeltas(offset, z, cache)
	if err != nil {
		return stream{}, err
	}
	return stream{kind: object.kind, size: int64(len(object.data)), content: bytes.NewReader(object.data)}, nil
}

// applyDeltas rebuilds the object at an offset. It caches every step, since
// neighbouring objects tend to share most of their chain.
func (p *pack) applyDeltas(offset int, z *inflater, cache *baseCache) (base, error) {
	object, deltas, err := p.findBase(offset, z, cache)
	if err != nil {
		return base{}, err
	}
	for _, e := range slices.Backward(deltas) {
		delta, err := e.inflate(z)
		if err != nil {
			return base{}, err
		}
		object.data, err = packfile.PatchDelta(object.data, delta)
		if err != nil {
			return base{}, err
		}
		cache.put(baseKey{pack: p, offset: e.offset}, object)
	}
	return object, nil
}

// findBase follows a chain of deltas down to an object that is cached or
// stored whole. It returns that object and the deltas that it passed.
func (p *pack) findBase(offset int, z *inflater, cache *baseCache) (base, []entry, error) {
	var deltas []entry
	for len(deltas) <= maxDeltaChain {
		key := baseKey{pack: p, offset: offset}
		if object, ok := cache.get(key); ok {
			return object, deltas, nil
		}
		e, err := p.entryAt(offset)
		if err != nil {
			return base{}, nil, err
		}
		if e.kind.IsDelta() {
			deltas = append(deltas, e)
			offset = e.baseOffset
			continue
		}
		data, err := e.inflate(z)
		if err != nil {
			return base{}, nil, err
		}
		object := base{kind: e.kind, data: data}
		cache.put(key, object)
		return object, deltas, nil
	}
	return base{}, nil, errMalformed
}
