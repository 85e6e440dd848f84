package tools

import (
	"cmp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/taskr-dev/taskr/confine"
)

// cargoConfig is the part of cargo's config.toml that a sandbox gets: only
// the addresses, by which cargo also names its cache's directories.
type cargoConfig struct {
	Source     map[string]cargoSource `toml:"source,omitempty"`
	Registries map[string]cargoSource `toml:"registries,omitempty"`
}

// cargoHTTP is the part that stays on the host.
type cargoHTTP struct {
	Proxy  string `toml:"proxy"`
	CAInfo string `toml:"cainfo"`
}

func (u User) readCargoHTTP() cargoHTTP {
	var config struct {
		HTTP cargoHTTP `toml:"http"`
	}
	_ = toml.Unmarshal(readOptional(u.cargoConfigFile()), &config) // a fault is for cargo to report, on the host
	return config.HTTP
}

func (u User) cargoProxy() string            { return cmp.Or(u.Env["CARGO_HTTP_PROXY"], u.readCargoHTTP().Proxy) }
func (u User) cargoCertificatesFile() string { return u.readCargoHTTP().CAInfo }

type cargoSource struct {
	ReplaceWith string `toml:"replace-with,omitempty"`
	Registry    string `toml:"registry,omitempty"`
	Index       string `toml:"index,omitempty"`
}

func (u User) inCargoHome(name string) string {
	return below(cmp.Or(u.Env["CARGO_HOME"], u.inHome(".cargo")), name)
}

func (u User) cargoConfigFile() string { return u.inCargoHome("config.toml") }

// readCargoConfig returns as much as can be read, without logins.
func (u User) readCargoConfig() cargoConfig {
	var config cargoConfig
	_ = toml.Unmarshal(readOptional(u.cargoConfigFile()), &config) // a fault is for cargo to report, on the host
	for _, table := range []map[string]cargoSource{config.Source, config.Registries} {
		for name, source := range table {
			source.Registry = withoutLogin(source.Registry)
			source.Index = withoutLogin(source.Index)
			table[name] = source
		}
	}
	return config
}

func (u User) warmCargo(l *confine.Layout) {
	addCache(l, confine.Cache{
		Name:      "cargo",
		Source:    u.inCargoHome("registry"),
		Link:      ".cargo/registry",
		Immutable: []string{"cache/*/*.crate", "src/*/*"},
	})
	addCache(l, confine.Cache{Name: "cargo-git", Source: u.inCargoHome("git"), Link: ".cargo/git"})
	u.copyCertificates(l, "CARGO_HTTP_CAINFO", u.cargoCertificatesFile())
	if text, err := toml.Marshal(u.readCargoConfig()); err == nil && len(text) > 0 {
		l.Files[".cargo/config.toml"] = string(text)
	}
}

func (u User) cargoAddresses() []string {
	config := u.readCargoConfig()
	mirror := config.Source["crates-io"].ReplaceWith
	if address := cmp.Or(config.Source[mirror].Registry, config.Registries[mirror].Index); address != "" {
		return []string{strings.TrimPrefix(address, "sparse+")}
	}
	return []string{"https://index.crates.io", "https://static.crates.io"}
}
