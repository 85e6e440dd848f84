// Package statcache remembers the hash and the status of every file below a
// directory, as git's index does, so that an unchanged file need not be read.
//
// Unlike the index it is a tree, and it also holds the stamps of directories
// and the files of submodules. It is only a cache: losing it costs time alone.
package statcache

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
)

// Cache is what is known of one directory.
type Cache struct {
	Root Node
	// IndexStamp is the stamp of the git index that Root last tracked, if any.
	IndexStamp gitsafe.Stamp
}

// The stored form. Integers are little-endian, and a count is a uvarint.
//
//	file:     magic, index stamp, root node, CRC-32 of all that
//	node:     mode (4 bytes), hash, stamp, flags (1), name, contents if it has any
//	contents: submodule tree, count, other names, count, child nodes
//	stamp:    ctime (8), mtime (8), inode (4), size (4)
//	name:     count, bytes
const (
	magic        = "taskr stat 1\n"
	modeSize     = 4
	hashSize     = len(gitsafe.Hash{})
	stampSize    = 24
	checksumSize = 4
)

// The bits of a stored node's flags.
const (
	flagRacy byte = 1 << iota
	flagUntracked
	flagSparse
	flagStale
	flagPopulated
)

// Load reads a cache. One that is missing or damaged gives an empty cache.
func Load(path string) Cache {
	data, err := os.ReadFile(path)
	if err != nil {
		return Cache{Root: NewRoot()}
	}
	return decode(data)
}

// Encode returns the cache's stored form.
func (c *Cache) Encode() []byte {
	data := make([]byte, 0, 64<<10)
	data = append(data, magic...)
	data = appendStamp(data, c.IndexStamp)
	data = appendNode(data, &c.Root)
	return appendChecksum(data)
}

func appendChecksum(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func appendStamp(data []byte, stamp gitsafe.Stamp) []byte {
	data = binary.LittleEndian.AppendUint64(data, uint64(stamp.Ctime))
	data = binary.LittleEndian.AppendUint64(data, uint64(stamp.Mtime))
	data = binary.LittleEndian.AppendUint32(data, stamp.Inode)
	return binary.LittleEndian.AppendUint32(data, stamp.Size)
}

func appendName(data []byte, name string) []byte {
	data = binary.AppendUvarint(data, uint64(len(name)))
	return append(data, name...)
}

func appendNode(data []byte, n *Node) []byte {
	data = binary.LittleEndian.AppendUint32(data, uint32(n.Mode))
	data = append(data, n.Hash[:]...)
	data = appendStamp(data, n.Stamp)
	data = append(data, n.flags())
	data = appendName(data, n.Name)
	if n.Dir == nil {
		return data
	}
	data = append(data, n.Dir.SubmoduleTree[:]...)
	data = binary.AppendUvarint(data, uint64(len(n.Dir.OtherNames)))
	for _, name := range n.Dir.OtherNames {
		data = appendName(data, name)
	}
	data = binary.AppendUvarint(data, uint64(len(n.Dir.Children)))
	for i := range n.Dir.Children {
		data = appendNode(data, &n.Dir.Children[i])
	}
	return data
}

func (n *Node) flags() byte {
	var flags byte
	if n.Racy {
		flags |= flagRacy
	}
	if n.Untracked {
		flags |= flagUntracked
	}
	if n.Sparse {
		flags |= flagSparse
	}
	if n.Stale {
		flags |= flagStale
	}
	if n.Populated {
		flags |= flagPopulated
	}
	return flags
}

func (n *Node) setFlags(flags byte) {
	n.Racy = flags&flagRacy != 0
	n.Untracked = flags&flagUntracked != 0
	n.Sparse = flags&flagSparse != 0
	n.Stale = flags&flagStale != 0
	n.Populated = flags&flagPopulated != 0
}

// decode returns an empty cache if data is damaged.
func decode(data []byte) Cache {
	empty := Cache{Root: NewRoot()}
	end := len(data) - checksumSize
	if end < 0 {
		return empty
	}
	body := data[:end]
	if crc32.ChecksumIEEE(body) != binary.LittleEndian.Uint32(data[end:]) {
		return empty
	}
	d := decoder{data: body, text: string(body), offset: len(magic)}
	if !strings.HasPrefix(d.text, magic) {
		return empty
	}
	var cache Cache
	cache.IndexStamp = d.readStamp()
	d.readNode(&cache.Root)
	if d.failed || cache.Root.Mode != gitsafe.Dir {
		return empty
	}
	return cache
}

// A decoder reads the stored form. Once it has failed it returns zeros, so its
// caller checks only at the end.
type decoder struct {
	data []byte
	// text is data as a string. Names are cut from it, which saves an allocation for each.
	text   string
	offset int
	failed bool
}

func (d *decoder) readBytes(size int) []byte {
	if d.failed || d.offset+size > len(d.data) {
		d.failed = true
		return make([]byte, size)
	}
	start := d.offset
	d.offset += size
	return d.data[start:d.offset]
}

// readCount never returns more than the number of bytes that are left.
func (d *decoder) readCount() int {
	count, size := binary.Uvarint(d.data[d.offset:])
	left := len(d.data) - d.offset - size
	if d.failed || size <= 0 || count > uint64(left) {
		d.failed = true
		return 0
	}
	d.offset += size
	return int(count)
}

func (d *decoder) readName() string {
	length := d.readCount()
	start := d.offset
	d.offset += length
	return d.text[start:d.offset]
}

func (d *decoder) readStamp() gitsafe.Stamp {
	data := d.readBytes(stampSize)
	return gitsafe.Stamp{
		Ctime: int64(binary.LittleEndian.Uint64(data)),
		Mtime: int64(binary.LittleEndian.Uint64(data[8:])),
		Inode: binary.LittleEndian.Uint32(data[16:]),
		Size:  binary.LittleEndian.Uint32(data[20:]),
	}
}

func (d *decoder) readNode(n *Node) {
	mode := gitsafe.Mode(binary.LittleEndian.Uint32(d.readBytes(modeSize)))
	hash := gitsafe.Hash(d.readBytes(hashSize))
	*n = NewNode(gitsafe.Entry{Mode: mode, Hash: hash})
	n.Stamp = d.readStamp()
	n.setFlags(d.readBytes(1)[0])
	n.Name = d.readName()
	if n.Dir == nil {
		return
	}
	n.Dir.SubmoduleTree = gitsafe.Hash(d.readBytes(hashSize))
	for range d.readCount() {
		n.Dir.OtherNames = append(n.Dir.OtherNames, d.readName())
	}
	n.Dir.Children = make([]Node, d.readCount())
	for i := 0; i < len(n.Dir.Children) && !d.failed; i++ {
		d.readNode(&n.Dir.Children[i])
	}
}
