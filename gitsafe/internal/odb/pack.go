package odb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"
)

// A pack and its version 2 index are mapped, so opening costs nothing per object.
type pack struct {
	stem        string
	index, data []byte
	count       int
}

const (
	hashSize    = 20
	fanoutStart = 8
	namesStart  = fanoutStart + 256*4
)

var errMalformed = errors.New("malformed pack entry")

func openPack(stem string) (*pack, error) {
	index, indexErr := mapFile(stem + ".idx")
	data, dataErr := mapFile(stem + ".pack")
	p := &pack{stem: stem, index: index, data: data}
	err := errors.Join(indexErr, dataErr)
	if err == nil {
		err = p.check()
	}
	if err != nil {
		p.close()
		return nil, fmt.Errorf("pack %s.pack is damaged: %w", stem, err)
	}
	return p, nil
}

func (p *pack) check() error {
	if len(p.index) < namesStart || string(p.index[:fanoutStart]) != "\xfftOc\x00\x00\x00\x02" {
		return errors.New("its index is not of version 2")
	}
	p.count = p.uint32At(namesStart - 4)
	if len(p.index) < namesStart+p.count*(hashSize+8)+2*hashSize {
		return errors.New("its index is cut short")
	}
	return nil
}

func mapFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
}

func (p *pack) close() {
	_ = unix.Munmap(p.index)
	_ = unix.Munmap(p.data)
}

func (p *pack) uint32At(offset int) int { return int(binary.BigEndian.Uint32(p.index[offset:])) }

func (p *pack) name(i int) []byte { return p.index[namesStart+i*hashSize:][:hashSize] }

// search returns the position of the first name that is not below id.
func (p *pack) search(id plumbing.Hash) int {
	low, high := 0, min(p.uint32At(fanoutStart+4*int(id[0])), p.count)
	if id[0] > 0 {
		low = min(p.uint32At(fanoutStart+4*int(id[0]-1)), high)
	}
	return low + sort.Search(high-low, func(i int) bool { return bytes.Compare(p.name(low+i), id[:]) >= 0 })
}

func (p *pack) find(id plumbing.Hash) (int, bool) {
	i := p.search(id)
	if i >= p.count || !bytes.Equal(p.name(i), id[:]) {
		return 0, false
	}
	const large = 1 << 31
	offsets := namesStart + p.count*(hashSize+4)
	offset := p.uint32At(offsets + 4*i)
	if at := offsets + 4*p.count + 8*(offset&^large); offset&large != 0 && at+8 <= len(p.index) {
		offset = int(binary.BigEndian.Uint64(p.index[at:]))
	}
	return offset, true
}

type entry struct {
	kind     plumbing.ObjectType
	size     int64
	base     int // a delta's
	deflated []byte
}

func (p *pack) entry(offset int) (entry, error) {
	if offset < 12 || offset >= len(p.data)-hashSize {
		return entry{}, errMalformed
	}
	rest := p.data[offset:]
	e := entry{kind: plumbing.ObjectType(rest[0] >> 4 & 7), size: int64(rest[0] & 15)}
	more := rest[0]&0x80 != 0
	if rest = rest[1:]; more {
		high, n := binary.Uvarint(rest)
		if n <= 0 || high > 1<<50 {
			return e, errMalformed
		}
		e.size, rest = e.size|int64(high)<<4, rest[n:]
	}
	switch e.kind {
	case plumbing.OFSDeltaObject:
		distance, n := Offset(rest)
		e.base, rest = offset-distance, rest[n:]
	case plumbing.REFDeltaObject:
		if len(rest) < hashSize {
			return e, errMalformed
		}
		e.base, _ = p.find(plumbing.Hash(rest))
		rest = rest[hashSize:]
	case plumbing.CommitObject, plumbing.TreeObject, plumbing.BlobObject, plumbing.TagObject:
	default:
		return e, errMalformed
	}
	const bestRatio = 1032 // of deflate
	if e.deflated = rest; len(rest) < zlibHeader || e.size > int64(len(rest))*bestRatio {
		return e, errMalformed
	}
	return e, nil
}

// Offset decodes git's offset varint, and returns the bytes that it took.
func Offset(data []byte) (value, n int) {
	for value = -1; n < min(len(data), 8); {
		value = (value+1)<<7 | int(data[n]&0x7f)
		if n++; data[n-1]&0x80 == 0 {
			break
		}
	}
	return value, n
}

func (p *pack) object(offset int, z *inflater, bases *baseCache) (object, error) {
	e, err := p.entry(offset)
	if err != nil {
		return object{}, err
	}
	if !e.kind.IsDelta() {
		return object{e.kind, e.size, z.packed(e.deflated)}, nil
	}
	whole, err := p.undelta(offset, z, bases)
	return object{whole.kind, int64(len(whole.data)), bytes.NewReader(whole.data)}, err
}

func (p *pack) undelta(offset int, z *inflater, bases *baseCache) (base, error) {
	const maxChain = 10_000
	var offsets []int
	var chain []entry
	result, cached := bases.get(baseKey{p, offset})
	for !cached {
		e, err := p.entry(offset)
		if err != nil || len(chain) > maxChain {
			return base{}, errMalformed
		}
		if offsets, chain = append(offsets, offset), append(chain, e); !e.kind.IsDelta() {
			break
		}
		offset = e.base
		result, cached = bases.get(baseKey{p, offset})
	}
	for i, e := range slices.Backward(chain) {
		data := make([]byte, e.size)
		_, err := io.ReadFull(z.packed(e.deflated), data)
		switch {
		case err != nil:
		case e.kind.IsDelta():
			result.data, err = patch(result.data, data)
		default:
			result = base{e.kind, data}
		}
		if err != nil {
			return base{}, err
		}
		bases.put(baseKey{p, offsets[i]}, result)
	}
	return result, nil
}

type baseKey struct {
	pack   *pack
	offset int
}

type base struct {
	kind plumbing.ObjectType
	data []byte
}

// baseCache keeps recent delta bases in two generations, and drops the older when the newer is full.
type baseCache struct {
	mu         sync.Mutex
	young, old map[baseKey]base
	size       int
}

func (c *baseCache) get(key baseKey) (base, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b, ok := c.young[key]
	if !ok {
		b, ok = c.old[key]
	}
	return b, ok
}

func (c *baseCache) put(key baseKey, b base) {
	const generation = 32 << 20
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size += len(b.data); c.young == nil || c.size > generation {
		c.young, c.old, c.size = map[baseKey]base{}, c.young, len(b.data)
	}
	c.young[key] = b
}
