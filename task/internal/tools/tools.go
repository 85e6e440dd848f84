// Package tools reads the user's own settings of their package managers, as
// data: where the caches lie, which registries are used, and their tokens.
// A settings file that is missing or unreadable counts as empty.
//
// What [User.Warm] adds to a layout goes into the keys of stored passes. If its
// text or its order changes, every gate of a project with that tool runs again.
package tools

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/taskr-dev/taskr/confine"
)

// A tool is a package manager. Each ecosystem has a file in this package.
type tool struct {
	name string
	// warm adds the tool's caches and registry addresses to a layout.
	warm func(User, *confine.Layout)
	// addresses returns the URLs from which the tool fetches packages.
	addresses func(User) []string
	// proxy, if set, returns the proxy that the tool's own settings name, or "".
	proxy func(User) string
}

var allTools = []tool{
	{name: "go", warm: User.warmGo, addresses: User.goAddresses},
	{name: "npm", warm: User.warmNPM, addresses: User.npmAddresses, proxy: User.npmProxy},
	{name: "pnpm", warm: User.warmPNPM, addresses: User.npmAddresses, proxy: User.npmProxy},
	{name: "yarn", warm: User.warmYarn, addresses: User.yarnAddresses, proxy: User.npmProxy},
	{name: "pip", warm: User.warmPip, addresses: User.pipAddresses, proxy: User.pipProxy},
	{name: "uv", warm: User.warmUV, addresses: User.uvAddresses},
	{name: "cargo", warm: User.warmCargo, addresses: User.cargoAddresses, proxy: User.cargoProxy},
	{name: "maven", warm: User.warmMaven, addresses: User.mavenAddresses, proxy: User.mavenProxy},
	{name: "gradle", warm: User.warmGradle, addresses: User.gradleAddresses},
	{name: "bun", warm: User.warmBun, addresses: User.npmAddresses, proxy: User.npmProxy},
	plainTool("deno", ".cache/deno/remote", ".cache/deno/npm"),
	plainTool("poetry", ".cache/pypoetry/artifacts", ".cache/pypoetry/cache"),
	plainTool("composer", ".cache/composer"),
	plainTool("nuget", ".nuget/packages"),
	plainTool("hex", ".hex/packages"),
	plainTool("zig", ".cache/zig"),
}

func toolNamed(name string) (tool, bool) {
	for _, t := range allTools {
		if t.name == name {
			return t, true
		}
	}
	return tool{}, false
}

// Names lists the tools that `caches` takes.
func Names() []string {
	var names []string
	for _, t := range allTools {
		names = append(names, t.name)
	}
	return names
}

// Warm adds a tool's caches and registry addresses to a layout. The directories
// are chosen so that they hold no credential.
func (u User) Warm(name string, l *confine.Layout) {
	t, known := toolNamed(name)
	if !known {
		return
	}
	t.warm(u, l)
	if t.proxy != nil {
		useProxy(l, t.proxy(u), t.addresses(u)...)
	}
	var existing []confine.Cache
	for _, cache := range l.Caches {
		if source, err := filepath.EvalSymlinks(cache.Source); err == nil {
			cache.Source = source
			existing = append(existing, cache)
		}
	}
	l.Caches = existing
}

// CachePaths returns where a tool's caches are looked for. Links in them are not resolved, and they need not exist.
func (u User) CachePaths(name string) []string {
	t, known := toolNamed(name)
	if !known {
		return nil
	}
	layout := confine.Layout{Files: map[string]string{}}
	t.warm(u, &layout)
	var paths []string
	for _, cache := range layout.Caches {
		paths = append(paths, cache.Source)
	}
	return paths
}

// Hosts returns the network grants with which a tool can fetch packages.
func (u User) Hosts(name string) []string {
	t, known := toolNamed(name)
	if !known {
		return nil
	}
	var hosts []string
	for _, address := range t.addresses(u) {
		parsed, err := url.Parse(address)
		if err != nil || parsed.Host == "" {
			continue // such as "direct" in GOPROXY
		}
		if !slices.Contains(hosts, parsed.Host) {
			hosts = append(hosts, parsed.Host)
		}
	}
	return hosts
}

// addCache adds a cache to a layout, once, and reports whether its source exists.
// [User.Warm] then resolves the source, or drops the cache.
func addCache(l *confine.Layout, cache confine.Cache) (exists bool) {
	// A relative path would start in the working directory, where a task may have made a link.
	if !filepath.IsAbs(cache.Source) {
		return false
	}
	isAdded := slices.ContainsFunc(l.Caches, func(c confine.Cache) bool { return c.Name == cache.Name })
	if !isAdded {
		l.Caches = append(l.Caches, cache)
	}
	_, err := os.Stat(cache.Source)
	return err == nil
}

// setenv adds a variable to a layout, unless its value is empty.
func setenv(l *confine.Layout, name, value string) {
	if value != "" {
		l.Env = append(l.Env, name+"="+value)
	}
}

// searchFirst puts directories at the start of a variable such as PATH.
func searchFirst(l *confine.Layout, name string, dirs ...string) {
	if l.SearchFirst == nil {
		l.SearchFirst = map[string][]string{}
	}
	l.SearchFirst[name] = append(l.SearchFirst[name], dirs...)
}
