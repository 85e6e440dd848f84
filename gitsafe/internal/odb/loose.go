package odb

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zlib"
)

const zlibHeader = 2

// An inflater reads raw deflate: the object's hash makes zlib's checksum redundant.
type inflater struct {
	flate interface {
		io.Reader
		flate.Resetter
	}
	mapped bytes.Reader
	file   *bufio.Reader
	buffer []byte
}

var inflaters, deflaters sync.Pool

func newInflater() *inflater {
	if z, ok := inflaters.Get().(*inflater); ok {
		return z
	}
	z := &inflater{file: bufio.NewReaderSize(nil, 32<<10), buffer: make([]byte, 256<<10)}
	z.flate, _ = flate.NewReader(&z.mapped).(interface {
		io.Reader
		flate.Resetter
	})
	return z
}

func (z *inflater) release() { inflaters.Put(z) }

func (z *inflater) packed(deflated []byte) io.Reader {
	z.mapped.Reset(deflated[zlibHeader:])
	_ = z.flate.Reset(&z.mapped, nil)
	return z.flate
}

func (z *inflater) loose(file io.Reader) (object, error) {
	z.file.Reset(file)
	if _, err := z.file.Discard(zlibHeader); err != nil {
		return object{}, err
	}
	_ = z.flate.Reset(z.file, nil)
	content := bufio.NewReaderSize(z.flate, 32)
	line, err := content.ReadSlice(0)
	if err != nil {
		return object{}, err
	}
	name, digits, _ := strings.Cut(string(line[:len(line)-1]), " ")
	kind, kindErr := plumbing.ParseObjectType(name)
	size, sizeErr := strconv.ParseUint(digits, 10, 62)
	return object{kind, int64(size), content}, errors.Join(kindErr, sizeErr)
}

// LoosePath is where an object lies in dir if it is not packed.
func LoosePath(dir string, id plumbing.Hash) string {
	name := id.String()
	return dir + "/" + name[:2] + "/" + name[2:]
}

// Write stores a loose object of the given size, which fill must produce. The
// object appears whole or not at all.
func Write(dir string, kind plumbing.ObjectType, size int64, fill func(io.Writer) error) (plumbing.Hash, error) {
	sum := plumbing.NewHasher(kind, size)
	draft, err := draftFile(dir, "tmp_obj_", func(file io.Writer) error {
		return deflate(file, func(z io.Writer) error {
			if _, err := z.Write(header(kind, size)); err != nil {
				return err
			}
			content := &counter{Writer: io.MultiWriter(z, sum), left: size}
			if err := fill(content); err != nil || content.left == 0 {
				return err
			}
			return ErrSize
		})
	})
	if err != nil {
		return plumbing.ZeroHash, err
	}
	defer os.Remove(draft)
	return sum.Sum(), Link(draft, LoosePath(dir, sum.Sum()))
}

// ErrSize means that the content was not of the announced size.
var ErrSize = errors.New("its size changed while it was read")

type counter struct {
	io.Writer
	left int64
}

func (c *counter) Write(p []byte) (int, error) {
	if c.left -= int64(len(p)); c.left < 0 {
		return 0, ErrSize
	}
	return c.Writer.Write(p)
}

// Link gives a file a name in an object directory. It replaces nothing.
func Link(from, to string) (err error) {
	for range 5 { // git prune removes empty directories
		if err = os.Link(from, to); !errors.Is(err, os.ErrNotExist) {
			break
		}
		if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
			return err
		}
	}
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	return err
}

func deflate(w io.Writer, fill func(io.Writer) error) error {
	z, ok := deflaters.Get().(*zlib.Writer)
	if !ok {
		z, _ = zlib.NewWriterLevel(w, zlib.BestSpeed)
	}
	defer deflaters.Put(z)
	z.Reset(w)
	if err := fill(z); err != nil {
		return err
	}
	return z.Close()
}

// draftFile writes a read-only temporary file.
func draftFile(dir, prefix string, fill func(io.Writer) error) (string, error) {
	file, err := os.CreateTemp(dir, prefix)
	if err != nil {
		return "", err
	}
	buffered := bufio.NewWriterSize(file, 32<<10)
	if err = fill(buffered); err == nil {
		err = buffered.Flush()
	}
	if err = errors.Join(err, file.Chmod(0o444), file.Close()); err != nil {
		os.Remove(file.Name())
	}
	return file.Name(), err
}
