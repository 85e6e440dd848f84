// Package tools reads the user's own settings of their package managers, as
// data: where the caches lie, which registries are used, and their tokens.
package tools

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"net/url"
	"os"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// User is the user's environment, and the checkout whose files add to it.
type User struct {
	Env      map[string]string
	Checkout string
}

func (u User) home(path string) string { return u.Env["HOME"] + "/" + path }

func (u User) xdg(variable, otherwise, path string) string {
	return cmp.Or(u.Env["XDG_"+variable+"_HOME"], u.home(otherwise)) + "/" + path
}

func (u User) cache(path string) string  { return u.xdg("CACHE", ".cache", path) }
func (u User) config(path string) string { return u.xdg("CONFIG", ".config", path) }

// assignments reads the NAME=value lines of files. A later file wins.
func assignments(paths ...string) map[string]string {
	values := map[string]string{}
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
			if name, value, ok := strings.Cut(line, "="); ok && !strings.ContainsAny(line[:1], "#;") {
				values[strings.TrimSpace(name)] = strings.Trim(value, " \t\r\n\"")
			}
		}
	}
	return values
}

func (u User) goSetting(name string) string {
	return cmp.Or(u.Env[name], assignments(cmp.Or(u.Env["GOENV"], u.config("go/env")))[name])
}

// npmrc returns the user's npm settings, over which the checkout's may be laid.
func (u User) npmrc(more ...string) map[string]string {
	own := cmp.Or(u.Env["NPM_CONFIG_USERCONFIG"], u.Env["npm_config_userconfig"], u.home(".npmrc"))
	values := assignments(append([]string{u.config("pnpm/rc"), own}, more...)...)
	for name, value := range u.Env {
		if key, ok := strings.CutPrefix(strings.ToLower(name), "npm_config_"); ok {
			values[strings.ReplaceAll(key, "_", "-")] = value
		}
	}
	return values
}

// npmRegistries returns the addresses by scope. The default one has none.
func (u User) npmRegistries(more ...string) map[string]string {
	registries := map[string]string{}
	for key, value := range u.npmrc(more...) {
		if scope, ok := strings.CutSuffix(key, "registry"); ok && (scope == "" || scope[0] == '@') {
			registries[strings.TrimSuffix(scope, ":")] = withoutLogin(value)
		}
	}
	return registries
}

func (u User) pipIndex() string {
	files := assignments("/etc/pip.conf", u.home(".pip/pip.conf"), u.config("pip/pip.conf"))
	return withoutLogin(cmp.Or(u.Env["PIP_INDEX_URL"], files["index-url"]))
}

func (u User) uvIndex() string {
	files := assignments(u.config("uv/uv.toml"))
	return withoutLogin(cmp.Or(u.Env["UV_DEFAULT_INDEX"], u.Env["UV_INDEX_URL"], files["index-url"], files["url"]))
}

type cargoSource struct {
	ReplaceWith string `toml:"replace-with,omitempty"`
	Registry    string `toml:"registry,omitempty"`
	Index       string `toml:"index,omitempty"`
}

type cargoConfig struct {
	Source     map[string]cargoSource `toml:"source,omitempty"`
	Registries map[string]cargoSource `toml:"registries,omitempty"`
}

func (u User) cargoHome() string { return cmp.Or(u.Env["CARGO_HOME"], u.home(".cargo")) }

// cargo keeps only the addresses, by which cargo also names its cache's directories.
func (u User) cargo() cargoConfig {
	var c cargoConfig
	data, _ := os.ReadFile(u.cargoHome() + "/config.toml")
	_ = toml.NewDecoder(bytes.NewReader(data)).Decode(&c)
	for _, table := range []map[string]cargoSource{c.Source, c.Registries} {
		for name, s := range table {
			table[name] = cargoSource{s.ReplaceWith, withoutLogin(s.Registry), withoutLogin(s.Index)}
		}
	}
	return c
}

type mavenMirror struct {
	ID       string `xml:"id"`
	URL      string `xml:"url"`
	MirrorOf string `xml:"mirrorOf"`
}

type mavenSettings struct {
	Repository string        `xml:"localRepository"`
	Mirrors    []mavenMirror `xml:"mirrors>mirror"`
}

func (u User) maven() mavenSettings {
	var s mavenSettings
	data, _ := os.ReadFile(u.home(".m2/settings.xml"))
	_ = xml.Unmarshal(data, &s)
	for i := range s.Mirrors {
		s.Mirrors[i].URL = withoutLogin(s.Mirrors[i].URL)
	}
	s.Repository = strings.ReplaceAll(s.Repository, "${user.home}", u.Env["HOME"])
	return s
}

func withoutLogin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}
