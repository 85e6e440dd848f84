package tools

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
)

const publicGoProxy = "https://proxy.golang.org"

// goSetting returns a variable of the go command, or what `go env -w` stored for it.
func (u User) goSetting(name string) string {
	if value := u.Env[name]; value != "" {
		return value
	}
	return readAssignments(u.goEnvFile())[name]
}

func (u User) goEnvFile() string { return cmp.Or(u.Env["GOENV"], u.inConfigHome("go/env")) }
func (u User) netrc() string     { return cmp.Or(u.Env["NETRC"], u.inHome(".netrc")) }

// GoSandbox is what a layout does not tell of a sandbox's go command.
type GoSandbox struct {
	// InheritsProxy is set if the policy passes the variable GOPROXY on.
	InheritsProxy bool
}

// KeepModulesPrivate tells the go command in a sandbox which modules it may not
// name to a proxy or the checksum database. That holds with or without Go's caches.
func (u User) KeepModulesPrivate(l *confine.Layout, sandbox GoSandbox) {
	for _, name := range []string{"GOPRIVATE", "GONOSUMDB"} {
		setenv(l, name, u.goSetting(name))
	}
	setenv(l, "GONOPROXY", u.goNoProxy(l, sandbox))
}

// goNoProxy returns a sandbox's GONOPROXY. Go takes that in the place of GOPRIVATE, if it is set.
func (u User) goNoProxy(l *confine.Layout, sandbox GoSandbox) string {
	private := u.goSetting("GOPRIVATE")
	noProxy := u.goSetting("GONOPROXY")
	if slices.ContainsFunc(l.Endpoints, func(e confine.Endpoint) bool { return e.GoPrivate != "" }) {
		// Private modules come from the registry, whose endpoint keeps them from the other proxies.
		return cmp.Or(noProxy, "none")
	}
	inheritsProxy := sandbox.InheritsProxy && u.Env["GOPROXY"] != ""
	isToldProxy := slices.ContainsFunc(l.Env, func(variable string) bool { return strings.HasPrefix(variable, "GOPROXY=") })
	hasUsersProxy := inheritsProxy || isToldProxy
	if hasUsersProxy || private == "" || noProxy == "" {
		return noProxy
	}
	// What the user lets their own proxy see is not for Go's default one.
	return private + "," + noProxy
}

// goProxies returns the entries of GOPROXY, without their logins.
func (u User) goProxies() []string {
	isSeparator := func(r rune) bool { return r == ',' || r == '|' }
	proxies := strings.FieldsFunc(u.goSetting("GOPROXY"), isSeparator)
	for i, proxy := range proxies {
		proxies[i] = withoutLogin(proxy)
	}
	return proxies
}

func (u User) warmGo(l *confine.Layout) {
	hasBuildCache := addCache(l, confine.Cache{
		Name:      "go-build",
		Source:    cmp.Or(u.goSetting("GOCACHE"), u.inCacheHome("go-build")),
		Immutable: []string{"*/*-d"},
	})
	if hasBuildCache {
		setenv(l, "GOCACHE", "{{go-build.dir}}")
	}

	gopath := cmp.Or(u.goSetting("GOPATH"), u.inHome("go"))
	firstOfGopath, _, _ := strings.Cut(gopath, ":")
	hasModuleCache := addCache(l, confine.Cache{
		Name:      "go-mod",
		Source:    cmp.Or(u.goSetting("GOMODCACHE"), below(firstOfGopath, "pkg/mod")),
		Immutable: []string{"**/*@v[0-9]*", "cache/download/**/*.{zip,mod,ziphash}"},
	})
	if hasModuleCache {
		setenv(l, "GOMODCACHE", "{{go-mod.dir}}")
	}

	setenv(l, "GOPROXY", strings.Join(u.goProxies(), ","))
	setenv(l, "GONOSUMDB", cmp.Or(u.goSetting("GONOSUMDB"), u.goSetting("GOPRIVATE")))
	setenv(l, "GOSUMDB", u.goSetting("GOSUMDB"))
	setenv(l, "GOTOOLCHAIN", u.goSetting("GOTOOLCHAIN"))
}

func (u User) goAddresses() []string {
	addresses := u.goProxies()
	if len(addresses) == 0 || addresses[0] == publicGoProxy {
		// Large modules come by a redirect to the storage host.
		addresses = append(addresses, publicGoProxy, "https://storage.googleapis.com")
	}
	if u.goSetting("GOSUMDB") == "" {
		addresses = append(addresses, "https://sum.golang.org")
	}
	return addresses
}

// connectGo puts a private registry's endpoint ahead of the user's other proxies.
func (u User) connectGo(r privateRegistry, l *confine.Layout) {
	// go sends no login over plain HTTP, so the secret goes in the path.
	endpoint := "http://" + r.localHost() + "/" + r.standInToken()
	others := slices.DeleteFunc(u.goProxies(), func(proxy string) bool {
		return strings.TrimSuffix(proxy, "/") == strings.TrimSuffix(r.settings.URL, "/")
	})
	if len(others) == 0 {
		others = []string{publicGoProxy}
	}
	proxies := []string{endpoint + r.path()}
	for _, proxy := range others {
		if address, isRemote := goProxyAddress(proxy); isRemote && u.goSetting("GOPRIVATE") != "" {
			proxy = endpoint + confine.GoFallbackPath(address)
		}
		proxies = append(proxies, proxy)
	}
	setenv(l, "GOPROXY", strings.Join(proxies, ","))
}

// goProxyAddress returns the URL of an entry of GOPROXY, if that stands for a server.
func goProxyAddress(entry string) (address string, isRemote bool) {
	switch {
	case entry == "direct", entry == "off", strings.HasPrefix(entry, "file:"):
		return "", false
	case strings.Contains(entry, "://"):
		return entry, true
	}
	return "https://" + entry, true
}

// netrcAuthorization returns the Authorization header that go would send to a host, or "".
func (u User) netrcAuthorization(host string) string {
	words := strings.Fields(string(readOptional(u.netrc())))
	entry := map[string]string{}
	for i := 0; i+1 < len(words); i += 2 {
		keyword := words[i]
		if keyword == "default" {
			break // the last entry, which is for any host
		}
		if keyword == "machine" {
			clear(entry)
		}
		entry[keyword] = words[i+1]
		if entry["machine"] == host && entry["login"] != "" && entry["password"] != "" {
			login := entry["login"] + ":" + entry["password"]
			return "Basic " + base64.StdEncoding.EncodeToString([]byte(login))
		}
	}
	return ""
}
