package tools

import (
	"cmp"

	"github.com/taskr-dev/taskr/confine"
)

func (u User) warmPip(l *confine.Layout) {
	addCache(l, confine.Cache{
		Name:      "pip",
		Source:    cmp.Or(u.Env["PIP_CACHE_DIR"], u.inCacheHome("pip")),
		Link:      ".cache/pip",
		Immutable: []string{"**/*.{body,whl}"},
	})
	setenv(l, "PIP_INDEX_URL", u.pipIndex())
	setenv(l, "PIP_DISABLE_PIP_VERSION_CHECK", "1")
}

func (u User) warmUV(l *confine.Layout) {
	addCache(l, confine.Cache{
		Name:      "uv",
		Source:    cmp.Or(u.Env["UV_CACHE_DIR"], u.inCacheHome("uv")),
		Link:      ".cache/uv",
		Immutable: []string{"archive-v*/*"},
	})
	setenv(l, "UV_DEFAULT_INDEX", u.uvIndex())
	setenv(l, "UV_LINK_MODE", "copy")
}

func (u User) pipConfigFiles() []string {
	return []string{"/etc/pip.conf", u.inHome(".pip/pip.conf"), u.inConfigHome("pip/pip.conf")}
}

func (u User) uvConfigFile() string { return u.inConfigHome("uv/uv.toml") }

// pipIndex returns the index that the user has chosen for pip, or "".
func (u User) pipIndex() string {
	config := readAssignments(u.pipConfigFiles()...)
	return withoutLogin(cmp.Or(u.Env["PIP_INDEX_URL"], config["index-url"]))
}

// uvIndex returns the index that the user has chosen for uv, or "".
func (u User) uvIndex() string {
	config := readAssignments(u.uvConfigFile())
	return withoutLogin(cmp.Or(u.Env["UV_DEFAULT_INDEX"], u.Env["UV_INDEX_URL"], config["index-url"], config["url"]))
}

func (u User) pipAddresses() []string { return indexOrPyPI(u.pipIndex()) }
func (u User) uvAddresses() []string  { return indexOrPyPI(u.uvIndex()) }

func indexOrPyPI(index string) []string {
	if index != "" {
		return []string{index}
	}
	return []string{"https://pypi.org", "https://files.pythonhosted.org"}
}
