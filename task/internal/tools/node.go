package tools

import (
	"cmp"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/settings"
)

// npmConfig holds the settings of npm, which pnpm and yarn read too.
type npmConfig map[string]string

// defaultScope stands for the packages whose scope has no registry of its own.
const defaultScope = ""

func (u User) usersNpmrc() string {
	return cmp.Or(u.Env["NPM_CONFIG_USERCONFIG"], u.Env["npm_config_userconfig"], u.inHome(".npmrc"))
}

func (u User) pnpmrc() string { return u.inConfigHome("pnpm/rc") }

// readNPMConfig returns the user's own settings.
func (u User) readNPMConfig() npmConfig { return u.readNPMConfigWith(nil) }

// readNPMConfigWith adds a project's settings. Those outrank the user's files,
// and the npm_config_ variables outrank all files.
func (u User) readNPMConfigWith(project npmConfig) npmConfig {
	config := readAssignments(u.pnpmrc(), u.usersNpmrc())
	maps.Copy(config, project)
	for name, value := range u.Env {
		if key, isSetting := strings.CutPrefix(strings.ToLower(name), "npm_config_"); isSetting {
			config[strings.ReplaceAll(key, "_", "-")] = value
		}
	}
	return config
}

// registries returns the addresses by scope, without their logins.
func (c npmConfig) registries() map[string]string {
	registries := map[string]string{}
	for key, address := range c {
		prefix, isRegistry := strings.CutSuffix(key, "registry")
		if !isRegistry {
			continue
		}
		if prefix == defaultScope || strings.HasPrefix(prefix, "@") {
			registries[strings.TrimSuffix(prefix, ":")] = withoutLogin(address)
		}
	}
	return registries
}

// registryKey returns the name of the setting that holds a scope's registry.
func registryKey(scope string) string {
	if scope == defaultScope {
		return "registry"
	}
	return scope + ":registry"
}

func (u User) warmNPM(l *confine.Layout) {
	cacheDir := cmp.Or(u.readNPMConfig()["cache"], u.inHome(".npm"))
	addCache(l, confine.Cache{
		Name:      "npm",
		Source:    below(cacheDir, "_cacache"),
		Link:      ".npm/_cacache",
		Immutable: []string{"content-v2/*/*/*/*"},
	})
	u.warmNode(l)
}

func (u User) warmPNPM(l *confine.Layout) {
	const storeLink = ".local/share/pnpm/store"
	pnpmHome := cmp.Or(u.Env["PNPM_HOME"], u.inDataHome("pnpm"))
	addCache(l, confine.Cache{
		Name:      "pnpm",
		Source:    cmp.Or(u.readNPMConfig()["store-dir"], below(pnpmHome, "store")),
		Link:      storeLink,
		Immutable: []string{"*/files/*/*"},
	})
	addCache(l, confine.Cache{Name: "pnpm-metadata", Source: u.inCacheHome("pnpm"), Link: ".cache/pnpm"})

	// Left to itself, pnpm starts a store on the project's own mount.
	store := below(l.Home, storeLink)
	l.Files[".config/pnpm/rc"] = npmrcLine("store-dir", store) + npmrcLine("update-notifier", "false")
	setenv(l, "pnpm_config_store_dir", store)
	u.warmNode(l)
}

func (u User) warmYarn(l *confine.Layout) {
	addCache(l, confine.Cache{
		Name:   "yarn",
		Source: cmp.Or(u.Env["YARN_CACHE_FOLDER"], u.inCacheHome("yarn")),
		Link:   ".cache/yarn",
	})
	addCache(l, confine.Cache{
		Name:      "yarn-berry",
		Source:    u.inHome(".yarn/berry/cache"),
		Link:      ".yarn/berry/cache",
		Immutable: []string{"*.zip"},
	})
	setenv(l, "XDG_CACHE_HOME", below(l.Home, ".cache")) // as root, yarn 1 would use /usr/local/share
	setenv(l, "YARN_NPM_REGISTRY_SERVER", cmp.Or(u.yarnRegistry(), u.readNPMConfig().registries()[defaultScope]))
	setenv(l, "YARN_REGISTRY", u.yarnRegistry())
	u.warmNode(l)
}

// warmNode adds what npm, pnpm and yarn share: Corepack's downloads and the user's registries.
func (u User) warmNode(l *confine.Layout) {
	addCache(l, confine.Cache{
		Name:      "corepack",
		Source:    cmp.Or(u.Env["COREPACK_HOME"], u.inCacheHome("node/corepack")),
		Link:      ".cache/node/corepack",
		Immutable: []string{"v1/*/*"},
	})
	setenv(l, "COREPACK_NPM_REGISTRY", withoutLogin(u.Env["COREPACK_NPM_REGISTRY"]))
	registries := u.readNPMConfig().registries()
	for _, scope := range slices.Sorted(maps.Keys(registries)) {
		addToNpmrc(l, registryKey(scope), registries[scope])
	}
	addToNpmrc(l, "update-notifier", "false")
	config := u.readNPMConfig()
	for _, key := range sharedNPMSettings {
		if value := config[key]; value != "" {
			addToNpmrc(l, key, confine.Verbatim(value))
		}
	}
	l.NodeCertificates = u.npmCertificates()
}

// sharedNPMSettings decide whether and how an installation succeeds. None holds a secret or a path.
var sharedNPMSettings = []string{
	"strict-ssl", "legacy-peer-deps", "strict-peer-dependencies", "auto-install-peers", "engine-strict", "ignore-scripts",
	"replace-registry-host", "prefer-offline", "fetch-retries", "fetch-timeout", "audit", "fund", "save-exact",
}

func (u User) npmCertificatesFile() string { return u.expandHome(u.readNPMConfig()["cafile"]) }

// npmCertificates returns the authorities that the user's own settings name. A checkout's have no say.
func (u User) npmCertificates() string {
	text := string(readOptional(u.npmCertificatesFile()))
	for line := range strings.Lines(string(readOptional(u.usersNpmrc()))) {
		key, value, _ := strings.Cut(line, "=")
		if key = strings.TrimSpace(key); key == "ca" || key == "ca[]" {
			text += "\n" + strings.ReplaceAll(strings.Trim(value, " \t\r\n\""), `\n`, "\n")
		}
	}
	return onlyCertificates([]byte(text))
}

func (u User) npmProxy() string {
	config := u.readNPMConfig()
	for _, key := range []string{"https-proxy", "proxy"} {
		if value := config[key]; value != "" && value != "null" && value != "false" {
			return value
		}
	}
	return ""
}

// NPMLoginVariables lists the variables from which the checkout's .npmrc takes
// a login. yarn and pnpm refuse the whole file unless they are defined.
func (u User) NPMLoginVariables() []string {
	var names []string
	for key, value := range u.checkoutNpmrc.config {
		setting := key[strings.LastIndexByte(key, ':')+1:]
		name, isVariable := strings.CutPrefix(value, "${")
		name, isWhole := strings.CutSuffix(name, "}")
		isLogin := slices.Contains([]string{"_authToken", "_auth", "_password", "username", "email"}, setting)
		if isLogin && isVariable && isWhole && !strings.ContainsAny(name, "${}:?-=") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (u User) yarnrcs() []string { return []string{u.inHome(".yarnrc.yml"), u.inHome(".yarnrc")} }

// yarnRegistry returns the default registry in yarn's own settings, or "".
func (u User) yarnRegistry() string {
	if address := cmp.Or(u.Env["YARN_NPM_REGISTRY_SERVER"], u.Env["YARN_REGISTRY"]); address != "" {
		return withoutLogin(address)
	}
	for _, file := range u.yarnrcs() {
		for line := range strings.Lines(string(readOptional(file))) {
			key, value, _ := strings.Cut(line, " ") // an indented line belongs to a scope
			if key == "npmRegistryServer:" || key == "registry" {
				return withoutLogin(strings.Trim(value, " \t\r\n\"'"))
			}
		}
	}
	return ""
}

// addToNpmrc adds a setting to the sandbox's npmrc. Each run has its own, since it may hold the run's secret.
func addToNpmrc(l *confine.Layout, key, value string) {
	const npmrc = "{{run.dir}}/npmrc"
	if l.Files[npmrc] == "" {
		setenv(l, "NPM_CONFIG_USERCONFIG", below(l.Home, npmrc))
	}
	l.Files[npmrc] += npmrcLine(key, value)
}

func npmrcLine(key, value string) string { return key + "=" + value + "\n" }

func (u User) npmAddresses() []string {
	return u.nodeAddresses("https://registry.npmjs.org")
}

func (u User) yarnAddresses() []string {
	addresses := u.nodeAddresses("https://registry.npmjs.org", "https://registry.yarnpkg.com")
	return append(addresses, webAddresses(u.yarnRegistry())...)
}

// nodeAddresses returns the registries that need no token, followed by the
// public ones if the user has chosen no default. See PrivateRegistries for the rest.
func (u User) nodeAddresses(public ...string) []string {
	var addresses []string
	registries := u.readNPMConfigWith(u.checkoutNpmrc.config).registries()
	for _, scope := range slices.Sorted(maps.Keys(registries)) {
		if !u.hasNPMCredential(registries[scope]) {
			addresses = append(addresses, registries[scope])
		}
	}
	if registries[defaultScope] == "" {
		addresses = append(addresses, public...)
	}
	return addresses
}

// PrivateRegistries returns the npm registries for which the user has a token.
func (u User) PrivateRegistries() []settings.Registry {
	var private []settings.Registry
	registries := u.readNPMConfigWith(u.checkoutNpmrc.config).registries()
	for _, scope := range slices.Sorted(maps.Keys(registries)) {
		if u.hasNPMCredential(registries[scope]) {
			private = append(private, settings.Registry{Kind: "npm", URL: registries[scope], Scope: scope})
		}
	}
	return private
}

// npmTakesProxy reports whether npm can be served at a registry's own address. It reaches
// localhost through no proxy, and where an npmrc names certificates it trusts no others.
func (u User) npmTakesProxy(registry *url.URL) bool {
	if isLocalhost(registry.Hostname()) {
		return false
	}
	// These are the files that npm also reads in the sandbox.
	config := npmConfig{}
	maps.Copy(config, u.checkoutNpmrc.config)
	maps.Copy(config, readAssignments(u.globalNpmrcs()...))
	return config["cafile"] == "" && config["ca"] == "" && config["ca[]"] == ""
}

func isLocalhost(host string) bool {
	return slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, host) || strings.HasSuffix(host, ".localhost")
}

// globalNpmrcs returns where the first node on PATH may keep its global settings.
func (u User) globalNpmrcs() []string {
	for _, dir := range filepath.SplitList(u.Env["PATH"]) {
		node, err := filepath.EvalSymlinks(below(dir, "node"))
		if err != nil || !filepath.IsAbs(dir) {
			continue
		}
		global := filepath.Join(node, "../../etc/npmrc")
		return []string{global, strings.TrimPrefix(global, "/usr")} // distributions move it to /etc
	}
	return nil
}

// connectNPMByProxy leaves a private registry at its own address, which is the one that lock files hold.
func connectNPMByProxy(r privateRegistry, l *confine.Layout) {
	place := "//" + r.upstream.Host + r.path() + "/"
	addToNpmrc(l, registryKey(r.settings.Scope), r.upstream.Scheme+":"+place)
	addToNpmrc(l, place+":_authToken", r.standInToken())
}

// connectNPMByLocalAddress makes the endpoint's address the registry, for an npm that takes no proxy.
func connectNPMByLocalAddress(r privateRegistry, l *confine.Layout) {
	key := registryKey(r.settings.Scope)
	address := "http://" + r.localHost() + r.path() + "/"
	addToNpmrc(l, key, address)
	addToNpmrc(l, "//"+r.localHost()+"/:_authToken", r.standInToken())
	addToNpmrc(l, "omit-lockfile-registry-resolved", "true") // the local address means nothing elsewhere
	setenv(l, "npm_config_"+key, address)                    // a variable outranks the project's own .npmrc
	if r.settings.Scope == defaultScope {
		addToNpmrc(l, "replace-registry-host", "always")
	}
}
