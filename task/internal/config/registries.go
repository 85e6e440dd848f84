package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/taskr-dev/taskr/task/internal/settings"
)

// A registry is one table of [sandbox.registries].
type registry struct {
	name     string
	settings settings.Registry
	source   settings.Source
}

// registries lists those of each file in turn, by name.
func registries(files []grantFile) []registry {
	var all []registry
	for _, from := range files {
		tables := from.grants.Sandbox.Registries
		for _, name := range slices.Sorted(maps.Keys(tables)) {
			all = append(all, registry{name: name, settings: tables[name], source: from.source})
		}
	}
	return all
}

func (r registry) fault(cause error) error {
	const hint = `see "Private registries" in docs/settings.md`
	return r.source.Fault("sandbox.registries."+r.name, "registry "+r.name+": "+cause.Error(), hint)
}

// credentialLines states each credential that the checkout's .npmrc chooses, and
// where it goes. Trust is recorded for each line, so their form may never change.
func (l *Loader) credentialLines(f *file) []string {
	var lines []string
	for _, r := range registries(grantFiles(l.User, f.project)) {
		credential, err := f.tools.Credential(r.settings)
		// A registry without a credential is reported when the settings are checked.
		if err == nil && credential.FromCheckout {
			lines = append(lines, fmt.Sprintf("send %s the token from %s", settings.Quote(r.settings.URL), credential.Source))
		}
	}
	return lines
}
