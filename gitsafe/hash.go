package gitsafe

import (
	"fmt"
	"hash"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/taskr-dev/taskr/gitsafe/internal/odb"
	"github.com/taskr-dev/taskr/gitsafe/internal/refs"
)

// Hash names an object. The zero value means none, and is marshalled as empty text.
type Hash [20]byte

// id returns h as go-git's type.
func (h Hash) id() plumbing.Hash { return plumbing.Hash(h) }

// String returns the 40 hexadecimal digits.
func (h Hash) String() string { return h.id().String() }

// IsZero reports whether h names nothing.
func (h Hash) IsZero() bool { return h == Hash{} }

// MarshalText implements [encoding.TextMarshaler].
func (h Hash) MarshalText() ([]byte, error) {
	if h.IsZero() {
		return nil, nil
	}
	return []byte(h.String()), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *Hash) UnmarshalText(text []byte) error {
	id, ok := refs.ParseHash(string(text))
	*h = Hash(id)
	if !ok && len(text) > 0 {
		return fmt.Errorf("%q is not an object name", text)
	}
	return nil
}

// NewBlobHash starts the hash of a blob of the given size. Once it has been fed
// the content, its sum is the blob's name.
func NewBlobHash(size int64) hash.Hash { return odb.NewHash(plumbing.BlobObject, size) }
