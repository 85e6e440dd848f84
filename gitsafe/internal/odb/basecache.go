package odb

import (
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// A base is a whole object to which deltas may apply.
type base struct {
	kind plumbing.ObjectType
	data []byte
}

type baseKey struct {
	pack   *pack
	offset int
}

// generationSize is the number of bytes after which a generation is full.
const generationSize = 32 << 20

// A baseCache keeps recent bases in two generations. When the young one is
// full it becomes the old one, and the former old one is dropped.
type baseCache struct {
	mu        sync.Mutex
	young     map[baseKey]base
	old       map[baseKey]base
	youngSize int
}

func (c *baseCache) get(key baseKey) (base, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if object, ok := c.young[key]; ok {
		return object, true
	}
	object, ok := c.old[key]
	return object, ok
}

func (c *baseCache) put(key baseKey, object base) {
	c.mu.Lock()
	defer c.mu.Unlock()
	size := cap(object.data)
	if c.young == nil || c.youngSize+size > generationSize {
		c.old = c.young
		c.young = map[baseKey]base{}
		c.youngSize = 0
	}
	c.young[key] = object
	c.youngSize += size
}
