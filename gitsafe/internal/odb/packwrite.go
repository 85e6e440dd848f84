package odb

import (
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"os"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
)

// WritePack stores objects as one pack, without deltas, in the directory dir.
func (db *DB) WritePack(dir string, ids []plumbing.Hash) error {
	dir += "/pack"
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	var index idxfile.Writer
	var name plumbing.Hash
	// Not git's "tmp_" prefix, which git prune deletes.
	data, err := draftFile(dir, ".taskr-", func(file io.Writer) error {
		sum := sha1.New()
		out := &counter{Writer: io.MultiWriter(file, sum), left: math.MaxInt64}
		_, err := out.Write(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(ids))))
		err = errors.Join(err, index.OnHeader(uint32(len(ids))))
		for i := 0; i < len(ids) && err == nil; i++ {
			offset, crc := math.MaxInt64-out.left, crc32.NewIEEE()
			err = db.writeEntry(io.MultiWriter(out, crc), ids[i])
			index.Add(ids[i], uint64(offset), crc.Sum32())
		}
		name = plumbing.Hash(sum.Sum(nil))
		_, trailerErr := file.Write(name[:])
		return errors.Join(err, trailerErr, index.OnFooter(name))
	})
	if err != nil {
		return err
	}
	defer os.Remove(data)
	table, err := draftFile(dir, ".taskr-", func(file io.Writer) error {
		built, err := index.Index()
		if err == nil {
			_, err = idxfile.NewEncoder(file).Encode(built)
		}
		return err
	})
	if err != nil {
		return err
	}
	defer os.Remove(table)
	stem := dir + "/pack-" + name.String()
	if err := Link(data, stem+".pack"); err != nil {
		return err
	}
	return Link(table, stem+".idx")
}

func (db *DB) writeEntry(w io.Writer, id plumbing.Hash) error {
	// The deflater writes nothing until it has content, so the entry's header can still go first.
	return deflate(w, func(z io.Writer) error {
		return db.Copy(id, func(kind plumbing.ObjectType, size int64) (io.Writer, error) {
			_, err := w.Write(binary.AppendUvarint([]byte{0x80 | byte(kind)<<4 | byte(size&15)}, uint64(size>>4)))
			return z, err
		})
	})
}
