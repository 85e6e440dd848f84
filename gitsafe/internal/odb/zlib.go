package odb

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zlib"
)

const zlibHeaderSize = 2

// Compressors are large, so they are reused from one object to the next.
var inflaters, deflaters sync.Pool

// An inflater decompresses one zlib stream at a time. It skips the header and
// reads raw deflate, because the object's hash makes zlib's checksum redundant.
type inflater struct {
	flate  resettableReader
	memory bytes.Reader
	file   *bufio.Reader
	// buffer is working space for whoever holds the inflater.
	buffer []byte
}

type resettableReader interface {
	io.Reader
	flate.Resetter
}

func newInflater() *inflater {
	if z, ok := inflaters.Get().(*inflater); ok {
		return z
	}
	return &inflater{
		flate:  flate.NewReader(bytes.NewReader(nil)).(resettableReader), // flate documents this
		file:   bufio.NewReaderSize(nil, 32<<10),
		buffer: make([]byte, 256<<10),
	}
}

func (z *inflater) release() { inflaters.Put(z) }

// fromMemory starts on the stream at the start of compressed.
func (z *inflater) fromMemory(compressed []byte) (io.Reader, error) {
	if len(compressed) < zlibHeaderSize {
		return nil, io.ErrUnexpectedEOF
	}
	z.memory.Reset(compressed[zlibHeaderSize:])
	return z.flate, z.flate.Reset(&z.memory, nil)
}

// fromFile starts on the stream at the start of file.
func (z *inflater) fromFile(file io.Reader) (io.Reader, error) {
	z.file.Reset(file)
	if _, err := z.file.Discard(zlibHeaderSize); err != nil {
		return nil, err
	}
	return z.flate, z.flate.Reset(z.file, nil)
}

// deflate compresses what fill writes into one zlib stream on w.
func deflate(w io.Writer, fill func(io.Writer) error) error {
	z, ok := deflaters.Get().(*zlib.Writer)
	if !ok {
		var err error
		z, err = zlib.NewWriterLevel(w, zlib.BestSpeed)
		if err != nil {
			return fmt.Errorf("start compression: %w", err)
		}
	}
	defer deflaters.Put(z)
	z.Reset(w)
	if err := fill(z); err != nil {
		return err
	}
	return z.Close()
}
