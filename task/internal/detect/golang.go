package detect

import (
	"go/build/constraint"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

func goClaims(outer, inner dir) bool {
	work, err := modfile.ParseWork("go.work", []byte(outer.text("go.work")), nil)
	return err == nil && slices.ContainsFunc(work.Use, func(use *modfile.Use) bool { return outer.join(use.Path) == inner.path })
}

// refineGo leaves each module its own gates, since "./..." stops at a nested one.
func refineGo(p *part) {
	hasPackages := slices.ContainsFunc(p.ownFiles("*.go"), p.goBuilds)
	isBesideOthers := p.outer != nil || len(p.inner) > 0
	if !p.has("go.mod") || !hasPackages && isBesideOthers {
		p.checks = nil // a workspace's root, or a module that only pins tools
		return
	}
	p.hasTests = slices.ContainsFunc(p.testFiles(), p.goBuilds)
	if p.workspace == nil && !p.has("go.work") && p.inherits("go.work") {
		// In a workspace's directory, the go command refuses a module that is not a member.
		for i := range p.checks {
			p.checks[i].run = "export GOWORK=off; " + p.checks[i].run
		}
	}
	if p.survey.options.Offline {
		return
	}
	// A member may import another without requiring it, so the imports decide.
	modules := map[string]*part{}
	for _, fellow := range p.fellows() {
		modules[modfile.ModulePath([]byte(fellow.text("go.mod")))] = fellow
	}
	if len(modules) == 0 {
		return
	}
	modules[modfile.ModulePath([]byte(p.text("go.mod")))] = p
	for _, file := range p.ownFiles("*.go") {
		for quoted := range strings.SplitSeq(p.tree.textOnce(file), `"`) {
			if used := moduleOf(quoted, modules); used != nil && used != p && !slices.Contains(p.uses, used) {
				p.uses = append(p.uses, used)
			}
		}
	}
}

// moduleOf returns the module with the longest path that an import path begins with.
func moduleOf(importPath string, modules map[string]*part) *part {
	for importPath != "" && !strings.ContainsAny(importPath, " \n") {
		if module := modules[importPath]; module != nil {
			return module
		}
		importPath = importPath[:max(0, strings.LastIndexByte(importPath, '/'))]
	}
	return nil
}

// goBuilds reports whether the go command compiles a file on Linux, with no tags given.
func (p *part) goBuilds(file string) bool {
	if strings.Contains("/"+p.relative(file), "/_") {
		return false
	}
	stem := strings.TrimSuffix(strings.TrimSuffix(path.Base(file), ".go"), "_test")
	if endsIn(stem, "*_windows", "*_darwin", "*_js", "*_plan9", "*_freebsd", "*_wasm") {
		return false
	}
	for line := range strings.Lines(p.tree.textOnce(file)) {
		if strings.HasPrefix(line, "package ") {
			break
		}
		if rule, err := constraint.Parse(line); err == nil {
			return rule.Eval(func(tag string) bool {
				return strings.HasPrefix(tag, "go1.") || slices.Contains([]string{"linux", "unix", "amd64", "arm64", "cgo", "gc"}, tag)
			})
		}
	}
	return true
}
