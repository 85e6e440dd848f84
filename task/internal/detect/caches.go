package detect

import (
	"path"
	"slices"
)

// A cacheRule brings in a cache for the files of some names, wherever they lie.
type cacheRule struct {
	cache string
	files []string
}

// cacheRules choose the caches while there is no settings file. Those need no trust, so they
// go by names alone, and [FilesThatAddTools] can say exactly which changes would add one.
func cacheRules() []cacheRule {
	var rules []cacheRule
	for _, e := range ecosystems() {
		for _, cache := range e.caches {
			rules = append(rules, cacheRule{cache, e.markers})
		}
	}
	return append(rules,
		cacheRule{"npm", []string{"package.json"}},
		cacheRule{"pnpm", []string{"pnpm-lock.yaml", "pnpm-workspace.yaml"}},
		cacheRule{"yarn", []string{"yarn.lock"}},
		cacheRule{"bun", []string{"bun.lock", "bun.lockb"}},
		cacheRule{"uv", []string{"uv.lock"}},
		cacheRule{"poetry", []string{"poetry.lock"}},
	)
}

func cachesByNames(files []string) []string {
	var patterns []string
	for _, rule := range cacheRules() {
		patterns = append(patterns, rule.files...)
	}
	files = filesNamed(files, patterns)
	exists := func(pattern string) bool {
		return slices.ContainsFunc(files, func(file string) bool { return endsIn(file, pattern) })
	}
	var caches []string
	for _, rule := range cacheRules() {
		if slices.ContainsFunc(rule.files, exists) {
			caches = appendNew(caches, rule.cache)
		}
	}
	return caches
}

// FilesThatAddTools returns the patterns of the files that would add a cache to
// those in use, in a project without a settings file.
func FilesThatAddTools(inUse []string) []string {
	var patterns []string
	for _, rule := range cacheRules() {
		if slices.Contains(inUse, rule.cache) {
			continue
		}
		for _, name := range rule.files {
			patterns = appendNew(patterns, path.Join("**", name))
		}
	}
	return patterns
}
