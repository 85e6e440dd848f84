package odb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sort"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"
)

// A pack is a pack file and its index, as gitformat-pack(5) describes them.
// Both are mapped into memory, so opening one costs nothing per object.
type pack struct {
	path  string
	data  []byte
	index []byte
	count int
}

const (
	packSuffix  = ".pack"
	indexSuffix = ".idx"
	hashSize    = len(plumbing.ZeroHash)
)

// An index of version 2 holds, in this order: the magic; the fan-out table,
// whose entry N counts the names with a first byte of at most N; the sorted
// names; a CRC for each; a 32-bit offset for each; the 64-bit offsets; and two
// checksums.
const (
	indexMagic  = "\xfftOc\x00\x00\x00\x02"
	fanoutStart = len(indexMagic)
	namesStart  = fanoutStart + 256*4
)

func packDir(objectDir string) string { return filepath.Join(objectDir, "pack") }

func indexPath(packPath string) string {
	return strings.TrimSuffix(packPath, packSuffix) + indexSuffix
}

func openPack(path string) (*pack, error) {
	p := &pack{path: path}
	if err := p.mapFiles(); err != nil {
		p.close()
		return nil, fmt.Errorf("pack %s is damaged: %w", path, err)
	}
	return p, nil
}

func (p *pack) mapFiles() error {
	var err error
	p.data, err = mapFile(p.path)
	if err != nil {
		return err
	}
	p.index, err = mapFile(indexPath(p.path))
	if err != nil {
		return err
	}
	return p.readIndexHeader()
}

// readIndexHeader sets count, and checks that the index has room for as many objects.
func (p *pack) readIndexHeader() error {
	if len(p.index) < namesStart || !bytes.HasPrefix(p.index, []byte(indexMagic)) {
		return errors.New("its index is not of version 2")
	}
	p.count = p.fanout(255)
	if len(p.index) < p.largeOffsetsStart()+2*hashSize {
		return errors.New("its index is cut short")
	}
	return nil
}

func mapFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map %s: %w", path, err)
	}
	return data, nil
}

func (p *pack) close() {
	// Munmap fails only for a file that was never mapped.
	_ = unix.Munmap(p.index)
	_ = unix.Munmap(p.data)
}

func (p *pack) offsetsStart() int      { return namesStart + p.count*(hashSize+4) }
func (p *pack) largeOffsetsStart() int { return p.offsetsStart() + p.count*4 }

func (p *pack) fanout(firstByte byte) int {
	return int(binary.BigEndian.Uint32(p.index[fanoutStart+4*int(firstByte):]))
}

// name returns the name of the object at a position in the index.
func (p *pack) name(position int) []byte {
	start := namesStart + position*hashSize
	return p.index[start : start+hashSize]
}

// offset returns where in the pack the object at a position in the index starts.
func (p *pack) offset(position int) int {
	// With this bit set, the other bits are a position among the 64-bit offsets.
	const isLarge = 1 << 31
	offset := int(binary.BigEndian.Uint32(p.index[p.offsetsStart()+4*position:]))
	if offset&isLarge == 0 {
		return offset
	}
	start := p.largeOffsetsStart() + 8*(offset&^isLarge)
	if start+8 > len(p.index) {
		return invalidOffset
	}
	return int(binary.BigEndian.Uint64(p.index[start:]))
}

// search returns the position of the first name that is not below id.
func (p *pack) search(id plumbing.Hash) int {
	high := min(p.fanout(id[0]), p.count)
	low := 0
	if id[0] > 0 {
		low = min(p.fanout(id[0]-1), high)
	}
	return low + sort.Search(high-low, func(i int) bool {
		return bytes.Compare(p.name(low+i), id[:]) >= 0
	})
}

// find returns the offset of an object, if the pack has it.
func (p *pack) find(id plumbing.Hash) (offset int, ok bool) {
	position := p.search(id)
	if position >= p.count || !bytes.Equal(p.name(position), id[:]) {
		return invalidOffset, false
	}
	return p.offset(position), true
}

// withPrefix returns the objects whose names start with a hexadecimal prefix.
func (p *pack) withPrefix(prefix string) []plumbing.Hash {
	lowest := plumbing.NewHash(prefix + strings.Repeat("0", 2*hashSize-len(prefix)))
	var found []plumbing.Hash
	for position := p.search(lowest); position < p.count; position++ {
		id := plumbing.Hash(p.name(position))
		if !strings.HasPrefix(id.String(), prefix) {
			break
		}
		found = append(found, id)
	}
	return found
}
