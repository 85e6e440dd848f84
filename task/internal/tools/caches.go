package tools

import (
	"cmp"
	"encoding/xml"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/taskr-dev/taskr/confine"
)

// Names lists the tools that `caches` takes.
func Names() []string {
	return []string{"go", "npm", "pnpm", "yarn", "pip", "uv", "cargo", "maven", "gradle"}
}

// Warm adds a tool's caches and registry addresses to a layout. The directories
// are chosen so that they hold no credential.
func (u User) Warm(name string, l *confine.Layout) {
	cache := func(name, source, link string, immutable ...string) bool {
		source, err := filepath.EvalSymlinks(source)
		known := slices.ContainsFunc(l.Caches, func(c confine.Cache) bool { return c.Name == name })
		if err == nil && !known && filepath.IsAbs(source) {
			l.Caches = append(l.Caches, confine.Cache{Name: name, Source: source, Link: link, Immutable: immutable})
		}
		return err == nil
	}
	set := func(variable, value string) {
		if value != "" {
			l.Env = append(l.Env, variable+"="+value)
		}
	}
	switch name {
	case "go":
		gopath, _, _ := strings.Cut(cmp.Or(u.goSetting("GOPATH"), u.home("go")), ":")
		if cache("go-build", cmp.Or(u.goSetting("GOCACHE"), u.cache("go-build")), "", "*/*-d") {
			set("GOCACHE", "{{go-build.dir}}")
		}
		if cache("go-mod", cmp.Or(u.goSetting("GOMODCACHE"), gopath+"/pkg/mod"), "", "**/*@v[0-9]*", "cache/download/**/*.{zip,mod,ziphash}") {
			set("GOMODCACHE", "{{go-mod.dir}}")
		}
		set("GOPROXY", strings.Join(u.goProxies(), ","))
		set("GONOSUMDB", cmp.Or(u.goSetting("GONOSUMDB"), u.goSetting("GOPRIVATE")))
		set("GOSUMDB", u.goSetting("GOSUMDB"))
		set("GOTOOLCHAIN", u.goSetting("GOTOOLCHAIN"))
	case "npm":
		cache("npm", cmp.Or(u.npmrc()["cache"], u.home(".npm"))+"/_cacache", ".npm/_cacache", "content-v2/*/*/*/*")
	case "pnpm":
		store := cmp.Or(u.npmrc()["store-dir"], cmp.Or(u.Env["PNPM_HOME"], u.xdg("DATA", ".local/share", "pnpm"))+"/store")
		cache("pnpm", store, ".local/share/pnpm/store", "*/files/*/*")
		cache("pnpm-metadata", u.cache("pnpm"), ".cache/pnpm")
		// Left to itself, pnpm starts a store on the project's own mount.
		l.Files[".config/pnpm/rc"] = "store-dir=" + l.Home + "/.local/share/pnpm/store\nupdate-notifier=false\n"
		set("pnpm_config_store_dir", l.Home+"/.local/share/pnpm/store")
	case "yarn":
		cache("yarn", cmp.Or(u.Env["YARN_CACHE_FOLDER"], u.cache("yarn")), ".cache/yarn")
		cache("yarn-berry", u.home(".yarn/berry/cache"), ".yarn/berry/cache", "*.zip")
		set("XDG_CACHE_HOME", l.Home+"/.cache") // as root, yarn 1 would use /usr/local/share
		set("YARN_NPM_REGISTRY_SERVER", u.npmRegistries()[""])
	case "pip":
		cache("pip", cmp.Or(u.Env["PIP_CACHE_DIR"], u.cache("pip")), ".cache/pip", "**/*.{body,whl}")
		set("PIP_INDEX_URL", u.pipIndex())
		set("PIP_DISABLE_PIP_VERSION_CHECK", "1")
	case "uv":
		cache("uv", cmp.Or(u.Env["UV_CACHE_DIR"], u.cache("uv")), ".cache/uv", "archive-v*/*")
		set("UV_DEFAULT_INDEX", u.uvIndex())
		set("UV_LINK_MODE", "copy")
	case "cargo":
		cache("cargo", u.cargoHome()+"/registry", ".cargo/registry", "cache/*/*.crate", "src/*/*")
		cache("cargo-git", u.cargoHome()+"/git", ".cargo/git")
		if text, _ := toml.Marshal(u.cargo()); len(text) > 0 {
			l.Files[".cargo/config.toml"] = string(text)
		}
	case "maven":
		settings := u.maven()
		cache("maven", cmp.Or(settings.Repository, u.home(".m2/repository")), ".m2/repository", "**/*[0-9].{jar,pom}")
		cache("maven-wrapper", u.home(".m2/wrapper"), ".m2/wrapper", "**/*.jar")
		text, _ := xml.Marshal(struct {
			XMLName xml.Name      `xml:"mirrors"`
			Mirrors []mavenMirror `xml:"mirror"`
		}{Mirrors: settings.Mirrors})
		l.MavenSettings = string(text)
	case "gradle":
		home := cmp.Or(u.Env["GRADLE_USER_HOME"], u.home(".gradle"))
		cache("gradle", home+"/caches/modules-2", ".gradle/caches/modules-2", "files-*/*/*/*/*")
		cache("gradle-wrapper", home+"/wrapper", ".gradle/wrapper", "**/*.jar")
	}
	if name == "npm" || name == "pnpm" || name == "yarn" {
		cache("corepack", cmp.Or(u.Env["COREPACK_HOME"], u.cache("node/corepack")), ".cache/node/corepack", "v1/*/*")
		set("COREPACK_NPM_REGISTRY", withoutLogin(u.Env["COREPACK_NPM_REGISTRY"]))
		registries := u.npmRegistries()
		for _, scope := range slices.Sorted(maps.Keys(registries)) {
			addNpmrc(l, strings.TrimPrefix(scope+":registry", ":"), registries[scope])
		}
		addNpmrc(l, "update-notifier", "false")
	}
}

// Each run has its own npmrc, since it may hold the run's secret.
const npmrc = "{{run.dir}}/npmrc"

func addNpmrc(l *confine.Layout, key, value string) {
	if l.Files[npmrc] == "" {
		l.Env = append(l.Env, "NPM_CONFIG_USERCONFIG="+l.Home+"/"+npmrc)
	}
	l.Files[npmrc] += key + "=" + value + "\n"
}

func (u User) goProxies() []string {
	proxies := strings.FieldsFunc(u.goSetting("GOPROXY"), func(r rune) bool { return r == ',' || r == '|' })
	for i, proxy := range proxies {
		proxies[i] = withoutLogin(proxy)
	}
	return proxies
}
