package tools

import (
	"fmt"
	"strings"

	"github.com/taskr-dev/taskr/confine"
)

// plainTool is a package manager of which a sandbox gets only caches, at their
// usual places in the home. Those are its downloads, and hold no credential.
func plainTool(name string, places ...string) tool {
	warm := func(u User, l *confine.Layout) {
		for i, place := range places {
			source := u.inHome(place)
			if inCache, isInCache := strings.CutPrefix(place, ".cache/"); isInCache {
				source = u.inCacheHome(inCache)
			}
			addCache(l, confine.Cache{Name: fmt.Sprint(name, "-", i), Source: source, Link: place})
		}
	}
	return tool{name: name, warm: warm, addresses: func(User) []string { return nil }}
}

func (u User) warmBun(l *confine.Layout) {
	addCache(l, confine.Cache{Name: "bun", Source: u.inHome(".bun/install/cache"), Link: ".bun/install/cache"})
	u.warmNode(l)
}
