package odb

import (
	"bytes"
	"crypto/sha1"
	"errors"
	"fmt"
	"hash"
	"io"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing"
)

// A stream is an object whose content has not been read or checked yet.
type stream struct {
	kind    plumbing.ObjectType
	size    int64
	content io.Reader
}

// Reader streams one object. Only an object that is stored as a delta is held
// in memory. The hash is checked when the last byte is read, so after an error
// the caller must discard all that it got.
type Reader struct {
	id       plumbing.Hash
	at       location
	inflater *inflater
	stream   stream
	unread   int64
	sum      hash.Hash
}

// NewReader opens an object, which must be of the wanted type unless that is
// [plumbing.AnyObject]. The caller must close the reader.
func (db *DB) NewReader(want plumbing.ObjectType, id plumbing.Hash) (*Reader, error) {
	at, err := db.locate(id)
	if err != nil {
		return nil, err
	}
	r := &Reader{id: id, at: at, inflater: newInflater()}
	if at.loose != nil {
		r.stream, err = openLoose(at.loose, r.inflater)
	} else {
		r.stream, err = at.pack.open(at.offset, r.inflater, &db.bases)
	}
	if err != nil {
		r.Close()
		return nil, r.damaged(err)
	}
	if want != plumbing.AnyObject && want != r.Type() {
		r.Close()
		return nil, &typeError{id: id, got: r.Type(), want: want}
	}
	r.unread = r.Size()
	r.sum = NewHash(r.Type(), r.Size())
	return r, nil
}

type typeError struct {
	id        plumbing.Hash
	got, want plumbing.ObjectType
}

func (e *typeError) Error() string {
	return fmt.Sprintf("object %s is a %s, not a %s", e.id, e.got, e.want)
}

// Type returns the object's type.
func (r *Reader) Type() plumbing.ObjectType { return r.stream.kind }

// Size returns the length of the object's content.
func (r *Reader) Size() int64 { return r.stream.size }

// Read implements [io.Reader].
func (r *Reader) Read(buffer []byte) (int, error) {
	chunk := buffer[:min(int64(len(buffer)), r.unread)]
	if _, err := io.ReadFull(r.stream.content, chunk); err != nil {
		return 0, r.damaged(err)
	}
	r.sum.Write(chunk)
	r.unread -= int64(len(chunk))
	if r.unread > 0 {
		return len(chunk), nil
	}
	if plumbing.Hash(r.sum.Sum(nil)) != r.id {
		return 0, r.damaged(errors.New("it does not match its hash"))
	}
	return len(chunk), io.EOF
}

// WriteTo implements [io.WriterTo], so that [io.Copy] allocates no buffer.
func (r *Reader) WriteTo(w io.Writer) (int64, error) {
	var written int64
	for {
		n, readErr := r.Read(r.inflater.buffer)
		if n > 0 {
			if _, err := w.Write(r.inflater.buffer[:n]); err != nil {
				return written, err
			}
			written += int64(n)
		}
		if errors.Is(readErr, io.EOF) {
			return written, nil
		}
		if readErr != nil {
			return written, readErr
		}
	}
}

// readAll returns the whole content.
func (r *Reader) readAll() ([]byte, error) {
	// A damaged object can state any size, so only this much is taken on trust.
	const maxReserved = 64 << 20
	content := bytes.NewBuffer(make([]byte, 0, min(r.Size(), maxReserved)))
	if _, err := r.WriteTo(content); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// Close implements [io.Closer]. It never fails.
func (r *Reader) Close() error {
	if r.inflater != nil {
		r.at.close()
		r.inflater.release()
		r.inflater = nil
	}
	return nil
}

func (r *Reader) damaged(cause error) error {
	// No caller may take an object that is cut short for one that has ended.
	if errors.Is(cause, io.EOF) {
		cause = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("object %s in %s is damaged: %w", r.id, r.at.path(), cause)
}

// Read returns the content of an object of the wanted type.
func (db *DB) Read(want plumbing.ObjectType, id plumbing.Hash) ([]byte, error) {
	r, err := db.NewReader(want, id)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.readAll()
}

// Type returns the type of an object, without checking its content. It fails
// if that is not the wanted type.
func (db *DB) Type(want plumbing.ObjectType, id plumbing.Hash) (plumbing.ObjectType, error) {
	r, err := db.NewReader(want, id)
	if err != nil {
		return plumbing.InvalidObject, err
	}
	defer r.Close()
	return r.Type(), nil
}

// NewHash starts the hash of an object. It is plain SHA-1, for comparing with
// known names. New objects are named by go-git's slower hasher, which detects
// collision attacks.
func NewHash(kind plumbing.ObjectType, size int64) hash.Hash {
	sum := sha1.New()
	sum.Write(objectHeader(kind, size))
	return sum
}

// objectHeader returns what precedes the content, in a hash and in a loose file.
func objectHeader(kind plumbing.ObjectType, size int64) []byte {
	header := make([]byte, 0, maxHeaderSize)
	header = append(header, kind.String()...)
	header = append(header, ' ')
	header = strconv.AppendInt(header, size, 10)
	return append(header, 0)
}

const maxHeaderSize = 32
