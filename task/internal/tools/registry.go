package tools

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/settings"
)

// Hosts returns the network grants with which a tool can fetch packages.
func (u User) Hosts(name string) []string {
	var addresses []string
	or := func(own string, public ...string) {
		if addresses = append(addresses, own); own == "" {
			addresses = append(addresses, public...)
		}
	}
	switch name {
	case "go":
		// Large modules come by a redirect to the storage host.
		if addresses = u.goProxies(); len(addresses) == 0 || addresses[0] == "https://proxy.golang.org" {
			addresses = append(addresses, "https://proxy.golang.org", "https://storage.googleapis.com")
		}
		if u.goSetting("GOSUMDB") == "" {
			addresses = append(addresses, "https://sum.golang.org")
		}
	case "npm", "pnpm", "yarn":
		registries := u.npmRegistries(u.Checkout + "/.npmrc")
		for _, scope := range slices.Sorted(maps.Keys(registries)) {
			if u.npmToken(registries[scope]) == "" {
				addresses = append(addresses, registries[scope])
			}
		}
		if registries[""] == "" {
			addresses = append(addresses, "https://registry.npmjs.org", map[string]string{"yarn": "https://registry.yarnpkg.com"}[name])
		}
	case "pip":
		or(u.pipIndex(), "https://pypi.org", "https://files.pythonhosted.org")
	case "uv":
		or(u.uvIndex(), "https://pypi.org", "https://files.pythonhosted.org")
	case "cargo":
		c := u.cargo()
		mirror := c.Source["crates-io"].ReplaceWith
		or(cmp.Or(c.Source[mirror].Registry, c.Registries[mirror].Index), "https://index.crates.io", "https://static.crates.io")
	case "maven":
		for _, mirror := range u.maven().Mirrors {
			addresses = append(addresses, mirror.URL)
		}
		if len(addresses) == 0 {
			addresses = []string{"https://repo.maven.apache.org"}
		}
	case "gradle":
		addresses = []string{"https://repo.maven.apache.org", "https://plugins.gradle.org", "https://plugins-artifacts.gradle.org", "https://services.gradle.org"}
	}
	var hosts []string
	for _, address := range addresses {
		if parsed, err := url.Parse(address); err == nil && parsed.Host != "" && !slices.Contains(hosts, parsed.Host) {
			hosts = append(hosts, parsed.Host)
		}
	}
	return hosts
}

// PrivateRegistries returns the npm registries for which the user has a token.
func (u User) PrivateRegistries() []settings.Registry {
	var private []settings.Registry
	registries := u.npmRegistries(u.Checkout + "/.npmrc")
	for _, scope := range slices.Sorted(maps.Keys(registries)) {
		if u.npmToken(registries[scope]) != "" {
			private = append(private, settings.Registry{Kind: "npm", URL: registries[scope], Scope: scope})
		}
	}
	return private
}

// npmToken returns the Authorization header that npm would send to an address.
func (u User) npmToken(address string) string {
	values := u.npmrc(u.Checkout + "/.npmrc")
	_, at, _ := strings.Cut(address, "://")
	for at = path.Clean(at); at != "." && at != "/"; at = path.Dir(at) {
		for key, scheme := range map[string]string{"_authToken": "Bearer ", "_auth": "Basic "} {
			if token := os.Expand(values["//"+at+"/:"+key], func(name string) string { return u.Env[name] }); token != "" {
				return scheme + token
			}
		}
	}
	return ""
}

// netrcLogin returns the Authorization header that go would send to a host.
func (u User) netrcLogin(host string) string {
	data, _ := os.ReadFile(cmp.Or(u.Env["NETRC"], u.home(".netrc")))
	words, entry := strings.Fields(string(data)), map[string]string{}
	for i := 0; i+1 < len(words) && words[i] != "default"; i += 2 {
		if words[i] == "machine" {
			clear(entry)
		}
		if entry[words[i]] = words[i+1]; entry["machine"] == host && entry["login"] != "" && entry["password"] != "" {
			return "Basic " + base64.StdEncoding.EncodeToString([]byte(entry["login"]+":"+entry["password"]))
		}
	}
	return ""
}

// npmTakesProxy reports whether npm can be served at a registry's own address. It reaches
// localhost through no proxy, and where an npmrc names certificates it trusts no others.
func (u User) npmTakesProxy(registry *url.URL) bool {
	files := []string{u.Checkout + "/.npmrc"}
	for _, dir := range filepath.SplitList(u.Env["PATH"]) {
		if node, err := filepath.EvalSymlinks(dir + "/node"); err == nil {
			global := filepath.Join(node, "../../etc/npmrc")
			files = append(files, global, strings.TrimPrefix(global, "/usr")) // distributions move it to /etc
			break
		}
	}
	host, set := registry.Hostname(), assignments(files...)
	local := host == "127.0.0.1" || host == "::1" || strings.HasSuffix("."+host, ".localhost")
	return !local && set["cafile"]+set["ca"]+set["ca[]"] == ""
}

// Connect adds a private registry to a layout, behind an endpoint that holds its token.
func (u User) Connect(name string, r settings.Registry, l *confine.Layout) error {
	upstream, err := url.Parse(r.URL)
	if err != nil || upstream.Host == "" || upstream.User != nil || upstream.Scheme != "https" && upstream.Scheme != "http" {
		return errors.New("url must be an http or https address with no login in it")
	}
	name = "registry-" + name
	host, key, base := "{{"+name+".host}}", "{{"+name+".key}}", strings.TrimSuffix(upstream.Path, "/")
	var token string
	var inPlace bool
	switch r.Kind {
	case "npm":
		token = u.npmToken(r.URL)
		setting := strings.TrimPrefix(r.Scope+":registry", ":")
		if inPlace = u.npmTakesProxy(upstream); inPlace {
			addNpmrc(l, setting, upstream.Scheme+"://"+upstream.Host+base+"/")
			addNpmrc(l, "//"+upstream.Host+base+"/:_authToken", key)
			break
		}
		address := "http://" + host + base + "/"
		addNpmrc(l, setting, address)
		addNpmrc(l, "//"+host+"/:_authToken", key)
		addNpmrc(l, "omit-lockfile-registry-resolved", "true") // the local address means nothing elsewhere
		// A variable outranks the project's own .npmrc.
		if l.Env = append(l.Env, "npm_config_"+setting+"="+address); r.Scope == "" {
			addNpmrc(l, "replace-registry-host", "always")
		}
	case "go":
		// go sends no login over plain HTTP, so the secret goes in the path.
		token = cmp.Or(u.netrcLogin(upstream.Host), u.netrcLogin(upstream.Hostname()))
		others := slices.DeleteFunc(u.goProxies(), func(proxy string) bool { return strings.TrimSuffix(proxy, "/") == strings.TrimSuffix(r.URL, "/") })
		l.Env = append(l.Env, "GOPROXY=http://"+host+"/"+key+base+","+cmp.Or(strings.Join(others, ","), "https://proxy.golang.org"))
	default:
		return fmt.Errorf("kind is %q, and must be npm or go", r.Kind)
	}
	if r.TokenEnv != "" {
		if token = "Bearer " + u.Env[r.TokenEnv]; u.Env[r.TokenEnv] == "" {
			return fmt.Errorf("the variable %s is not set", r.TokenEnv)
		}
	}
	if token == "" {
		return errors.New("neither ~/.npmrc nor ~/.netrc has a token for it, and token_env is not given")
	}
	l.Endpoints = append(l.Endpoints, confine.Endpoint{Name: name, Upstream: upstream, Header: "Authorization", Value: token, Registry: true, NPM: inPlace})
	return nil
}
