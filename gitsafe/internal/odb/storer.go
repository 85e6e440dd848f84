package odb

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

var _ storer.EncodedObjectStorer = (*DB)(nil)

// NewEncodedObject returns an empty object for go-git to encode into.
func (db *DB) NewEncodedObject() plumbing.EncodedObject { return &plumbing.MemoryObject{} }

// SetEncodedObject stores an object as a loose file.
func (db *DB) SetEncodedObject(object plumbing.EncodedObject) (plumbing.Hash, error) {
	content, err := object.Reader()
	if err != nil {
		return plumbing.ZeroHash, fmt.Errorf("read the new %s: %w", object.Type(), err)
	}
	defer content.Close()
	return db.WriteFrom(object.Type(), object.Size(), content)
}

// EncodedObject finds an object. Its content is streamed when it is asked for,
// so a blob of any size costs no memory.
func (db *DB) EncodedObject(want plumbing.ObjectType, id plumbing.Hash) (plumbing.EncodedObject, error) {
	r, err := db.NewReader(want, id)
	if err != nil {
		return nil, forGoGit(err)
	}
	defer r.Close()
	return &storedObject{id: id, kind: r.Type(), size: r.Size(), db: db}, nil
}

// HasEncodedObject returns [plumbing.ErrObjectNotFound] if an object does not exist.
func (db *DB) HasEncodedObject(id plumbing.Hash) error {
	at, err := db.locate(id)
	if err != nil {
		return forGoGit(err)
	}
	at.close()
	return nil
}

// EncodedObjectSize returns the length of an object's content.
func (db *DB) EncodedObjectSize(id plumbing.Hash) (int64, error) {
	object, err := db.EncodedObject(plumbing.AnyObject, id)
	if err != nil {
		return 0, err
	}
	return object.Size(), nil
}

// IterEncodedObjects iterates over all objects of a type.
func (db *DB) IterEncodedObjects(want plumbing.ObjectType) (storer.EncodedObjectIter, error) {
	var objects []plumbing.EncodedObject
	for _, id := range db.WithPrefix("") {
		object, err := db.EncodedObject(want, id)
		if errors.Is(err, plumbing.ErrObjectNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return storer.NewEncodedObjectSliceIter(objects), nil
}

// AddAlternate always fails: the directories are fixed by [Open].
func (db *DB) AddAlternate(string) error {
	return fmt.Errorf("add an alternate: %w", errors.ErrUnsupported)
}

// forGoGit returns the error that go-git expects for an object that is missing
// or of another type. go-git compares it with ==, so it cannot be wrapped.
func forGoGit(err error) error {
	_, wrongType := errors.AsType[*typeError](err)
	if wrongType || errors.Is(err, ErrMissing) {
		return plumbing.ErrObjectNotFound
	}
	return err
}

// Loaded presents content that was already read to go-git's decoders. Unlike a
// [plumbing.MemoryObject] it neither copies the content nor hashes it again.
func Loaded(kind plumbing.ObjectType, id plumbing.Hash, content []byte) plumbing.EncodedObject {
	return &storedObject{id: id, kind: kind, size: int64(len(content)), content: content}
}

// A storedObject is a [plumbing.EncodedObject] that cannot be changed. Its
// content comes from db or, if that is nil, from memory.
type storedObject struct {
	id      plumbing.Hash
	kind    plumbing.ObjectType
	size    int64
	db      *DB
	content []byte
}

func (o *storedObject) Hash() plumbing.Hash       { return o.id }
func (o *storedObject) Type() plumbing.ObjectType { return o.kind }
func (o *storedObject) Size() int64               { return o.size }

func (o *storedObject) Reader() (io.ReadCloser, error) {
	if o.db == nil {
		return io.NopCloser(bytes.NewReader(o.content)), nil
	}
	r, err := o.db.NewReader(o.kind, o.id)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// SetType and SetSize do nothing, as for the objects of go-git's own packs.
func (o *storedObject) SetType(plumbing.ObjectType) {}
func (o *storedObject) SetSize(int64)               {}

func (o *storedObject) Writer() (io.WriteCloser, error) {
	return nil, fmt.Errorf("change object %s: %w", o.id, errors.ErrUnsupported)
}
