package gitsafe

import (
	"encoding/hex"
	"fmt"
	"hash"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/taskr-dev/taskr/gitsafe/internal/odb"
)

// Hash names an object. The zero value means none, and is empty as text.
type Hash [20]byte

func parseHash(text string) (h Hash, ok bool) {
	if len(text) != 2*len(h) {
		return h, false
	}
	_, err := hex.Decode(h[:], []byte(text))
	return h, err == nil
}

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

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
	parsed, ok := parseHash(string(text))
	if *h = parsed; !ok && len(text) > 0 {
		return fmt.Errorf("%q is not an object name", text)
	}
	return nil
}

// NewBlobHash returns a hash that, fed size bytes, sums to their blob's name.
func NewBlobHash(size int64) hash.Hash { return odb.NewHash(plumbing.BlobObject, size) }
