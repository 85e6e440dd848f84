package tools

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/taskr-dev/taskr/confine"
)

var pypi = []string{"https://pypi.org", "https://files.pythonhosted.org"}

func (u User) pipConfigFiles() []string {
	return []string{"/etc/xdg/pip/pip.conf", "/etc/pip.conf", u.inHome(".pip/pip.conf"), u.inConfigHome("pip/pip.conf"), u.Env["PIP_CONFIG_FILE"]}
}

// readPipConfig returns the settings of `pip install`. Its own section outranks [global], and variables outrank both.
func (u User) readPipConfig() map[string]string {
	sections := map[string]map[string]string{"[global]": {}, "[install]": {}}
	for _, file := range u.pipConfigFiles() {
		var section map[string]string
		key := ""
		for line := range strings.Lines(strings.TrimPrefix(string(readOptional(file)), "\ufeff")) {
			text := strings.TrimSpace(line)
			separator := strings.IndexAny(text, "=:")
			switch {
			case strings.HasPrefix(text, "["):
				section = sections[text]
				key = ""
			case section == nil, text == "", text[0] == '#', text[0] == ';':
			case key != "" && (line[0] == ' ' || line[0] == '\t'):
				section[key] += " " + text
			case separator > 0:
				key = pipKey(strings.TrimSpace(text[:separator]))
				section[key] = strings.TrimSpace(text[separator+1:])
			}
		}
	}
	config := sections["[global]"]
	maps.Copy(config, sections["[install]"])
	for name, value := range u.Env {
		if key, isSetting := strings.CutPrefix(name, "PIP_"); isSetting && value != "" {
			config[pipKey(key)] = value
		}
	}
	return config
}

func pipKey(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "-")) }

func (u User) pipCertificatesFile() string { return u.expandHome(u.readPipConfig()["cert"]) }
func (u User) pipProxy() string            { return u.readPipConfig()["proxy"] }

func (u User) warmPip(l *confine.Layout) {
	addCache(l, confine.Cache{
		Name:      "pip",
		Source:    cmp.Or(u.Env["PIP_CACHE_DIR"], u.inCacheHome("pip")),
		Link:      ".cache/pip",
		Immutable: []string{"**/*.{body,whl}"},
	})
	config := u.readPipConfig()
	setenv(l, "PIP_INDEX_URL", withoutLogin(strings.TrimSpace(config["index-url"])))
	setenv(l, "PIP_DISABLE_PIP_VERSION_CHECK", "1")
	setenv(l, "PIP_EXTRA_INDEX_URL", strings.Join(webAddresses(config["extra-index-url"]), " "))
	setenv(l, "PIP_FIND_LINKS", strings.Join(webAddresses(config["find-links"]), " "))
	setenv(l, "PIP_TRUSTED_HOST", strings.TrimSpace(config["trusted-host"]))
	u.copyCertificates(l, "PIP_CERT", u.expandHome(config["cert"]))
}

func (u User) pipAddresses() []string {
	config := u.readPipConfig()
	return slices.Concat(orPyPI(webAddresses(config["index-url"])), webAddresses(config["extra-index-url"]+" "+config["find-links"]))
}

func orPyPI(addresses []string) []string {
	if len(addresses) == 0 {
		return pypi
	}
	return addresses
}

// uvConfig is the part of uv.toml that a sandbox gets.
type uvConfig struct {
	uvSources
	NativeTLS     bool       `toml:"native-tls,omitempty"`
	InsecureHosts []string   `toml:"allow-insecure-host,omitempty"`
	Indexes       []uvIndex  `toml:"index,omitempty"`
	Pip           *uvSources `toml:"pip,omitempty"`
}

// uvSources are the settings that `uv pip` may have apart from the other commands.
type uvSources struct {
	IndexURL       string   `toml:"index-url,omitempty"`
	ExtraIndexURLs []string `toml:"extra-index-url,omitempty"`
	Strategy       string   `toml:"index-strategy,omitempty"`
}

// A uvIndex takes the place of PyPI only if it is the default.
type uvIndex struct {
	Name     string `toml:"name,omitempty"`
	URL      string `toml:"url"`
	Format   string `toml:"format,omitempty"`
	Default  bool   `toml:"default,omitempty"`
	Explicit bool   `toml:"explicit,omitempty"`
}

func (u User) uvConfigFile() string {
	return cmp.Or(u.Env["UV_CONFIG_FILE"], u.inConfigHome("uv/uv.toml"))
}

// readUVConfig returns as much as can be read, without logins.
func (u User) readUVConfig() uvConfig {
	var config uvConfig
	_ = toml.Unmarshal(readOptional(u.uvConfigFile()), &config) // a fault is for uv to report, on the host
	config.dropLogins()
	if config.Pip != nil {
		config.Pip.dropLogins()
	}
	for i, index := range config.Indexes {
		config.Indexes[i].URL = withoutLogin(index.URL)
	}
	return config
}

func (s *uvSources) dropLogins() {
	s.IndexURL = withoutLogin(s.IndexURL)
	s.ExtraIndexURLs = webAddresses(strings.Join(s.ExtraIndexURLs, " "))
}

func (u User) uvDefaultFromEnv() string {
	return withoutLogin(cmp.Or(u.Env["UV_DEFAULT_INDEX"], u.Env["UV_INDEX_URL"]))
}

// uvIndexesFromEnv returns the entries of UV_INDEX, each a URL or NAME=URL, and their URLs alone.
func (u User) uvIndexesFromEnv() (entries, addresses []string) {
	for entry := range strings.FieldsSeq(u.Env["UV_INDEX"] + " " + u.Env["UV_EXTRA_INDEX_URL"]) {
		beforeScheme, _, _ := strings.Cut(entry, ":")
		name := entry[:strings.IndexByte(beforeScheme, '=')+1]
		for _, address := range webAddresses(entry[len(name):]) {
			entries = append(entries, name+address)
			addresses = append(addresses, address)
		}
	}
	return entries, addresses
}

func (u User) warmUV(l *confine.Layout) {
	addCache(l, confine.Cache{
		Name:      "uv",
		Source:    cmp.Or(u.Env["UV_CACHE_DIR"], u.inCacheHome("uv")),
		Link:      ".cache/uv",
		Immutable: []string{"archive-v*/*"},
	})
	entries, _ := u.uvIndexesFromEnv()
	setenv(l, "UV_DEFAULT_INDEX", u.uvDefaultFromEnv())
	setenv(l, "UV_LINK_MODE", "copy")
	setenv(l, "UV_INDEX", strings.Join(entries, " "))
	for _, name := range []string{"UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_INSECURE_HOST", "UV_INDEX_STRATEGY"} {
		setenv(l, name, u.Env[name])
	}
	// As a file, these rank below the project's own settings, as they do on the host.
	if text, err := toml.Marshal(u.readUVConfig()); err == nil && len(text) > 0 {
		l.Files[".config/uv/uv.toml"] = string(text)
	}
}

func (u User) uvAddresses() []string {
	config := u.readUVConfig()
	_, further := u.uvIndexesFromEnv()
	main := config.IndexURL
	for _, index := range config.Indexes {
		if index.Default {
			main = index.URL
		}
		further = append(further, index.URL)
	}
	if pip := config.Pip; pip != nil {
		further = slices.Concat(further, []string{pip.IndexURL}, pip.ExtraIndexURLs)
	}
	return slices.Concat(orPyPI(webAddresses(cmp.Or(u.uvDefaultFromEnv(), main))), config.ExtraIndexURLs, further)
}
