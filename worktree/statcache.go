package worktree

import (
	"encoding/binary"
	"hash/crc32"
	"os"

	"github.com/taskr-dev/taskr/gitsafe"
)

// The stat cache holds the nodes in preorder, between a magic word and a
// checksum. It is only a cache: one that cannot be read is started afresh.
const (
	cacheMagic = "taskr stat 1\n"
	stampSize  = 24
	nodeHead   = 4 + 20 + stampSize + 1
)

func (d *Dir) save() error {
	if !d.unsaved {
		return nil
	}
	data := d.root.encode(appendStamp(append(make([]byte, 0, 64<<10), cacheMagic...), d.index))
	if err := os.MkdirAll(d.Meta, 0o700); err != nil {
		return err
	}
	err := replaceFile(d.Meta+"/stat", binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
	d.unsaved = err != nil
	return err
}

func (d *Dir) load() {
	data, _ := os.ReadFile(d.Meta + "/stat")
	end := len(data) - 4
	if end > len(cacheMagic)+stampSize && string(data[:len(cacheMagic)]) == cacheMagic && crc32.ChecksumIEEE(data[:end]) == binary.LittleEndian.Uint32(data[end:]) {
		r := decoder{data: data[:end], text: string(data[:end]), at: len(cacheMagic)}
		d.index = parseStamp(r.take(stampSize))
		if r.node(&d.root); !r.failed && d.root.Mode == gitsafe.Dir {
			return
		}
	}
	d.root, d.index = newNode(gitsafe.Entry{Mode: gitsafe.Dir}), gitsafe.Stamp{}
}

func appendStamp(data []byte, s gitsafe.Stamp) []byte {
	le := binary.LittleEndian
	return le.AppendUint32(le.AppendUint32(le.AppendUint64(le.AppendUint64(data, uint64(s.Ctime)), uint64(s.Mtime)), s.Inode), s.Size)
}

func parseStamp(data []byte) gitsafe.Stamp {
	le := binary.LittleEndian
	return gitsafe.Stamp{Ctime: int64(le.Uint64(data)), Mtime: int64(le.Uint64(data[8:])), Inode: le.Uint32(data[16:]), Size: le.Uint32(data[20:])}
}

func appendName(data []byte, name string) []byte {
	return append(binary.AppendUvarint(data, uint64(len(name))), name...)
}

func (n *node) encode(data []byte) []byte {
	data = append(binary.LittleEndian.AppendUint32(data, uint32(n.Mode)), n.Hash[:]...)
	data = appendName(append(appendStamp(data, n.stamp), byte(n.flags)), n.Name)
	if n.contents == nil {
		return data
	}
	data = binary.AppendUvarint(append(data, n.tree[:]...), uint64(len(n.others)))
	for _, name := range n.others {
		data = appendName(data, name)
	}
	data = binary.AppendUvarint(data, uint64(len(n.kids)))
	for i := range n.kids {
		data = n.kids[i].encode(data)
	}
	return data
}

// decoder cuts every name from one string.
type decoder struct {
	data   []byte
	text   string
	at     int
	failed bool
}

func (r *decoder) take(n int) []byte {
	if r.failed = r.failed || r.at+n > len(r.data); r.failed {
		return make([]byte, n)
	}
	r.at += n
	return r.data[r.at-n : r.at]
}

func (r *decoder) count() int {
	value, n := binary.Uvarint(r.data[r.at:])
	if r.failed = r.failed || n <= 0 || value > uint64(len(r.data)-r.at-n); r.failed {
		return 0
	}
	r.at += n
	return int(value)
}

func (r *decoder) name() string {
	n := r.count()
	r.at += n
	return r.text[r.at-n : r.at]
}

func (r *decoder) node(n *node) {
	head := r.take(nodeHead)
	*n = newNode(gitsafe.Entry{Mode: gitsafe.Mode(binary.LittleEndian.Uint32(head)), Hash: gitsafe.Hash(head[4:]), Name: r.name()})
	if n.stamp, n.flags = parseStamp(head[24:]), flags(head[nodeHead-1]); n.contents == nil {
		return
	}
	n.tree = gitsafe.Hash(r.take(len(n.tree)))
	for range r.count() {
		n.others = append(n.others, r.name())
	}
	n.kids = make([]node, r.count())
	for i := 0; i < len(n.kids) && !r.failed; i++ {
		r.node(&n.kids[i])
	}
}
