package confine

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// A fileView collects what a command sees of the file system: the Landlock
// rules and, under isolation Full, the mounts of its private root.
type fileView struct {
	privateRoot bool
	rules       []stage.Rule
	mounts      []stage.Mount
}

// allow adds a Landlock rule.
func (v *fileView) allow(path string, access stage.Access) {
	v.rules = append(v.rules, stage.Rule{Path: path, Access: access})
}

func (v *fileView) mount(m stage.Mount) { v.mounts = append(v.mounts, m) }

// expose makes a path of the host available under the same name.
func (v *fileView) expose(path string, access stage.Access) {
	v.allow(path, access)
	if !v.privateRoot {
		return
	}
	kind := stage.Writable
	if access == stage.Read {
		kind = stage.ReadOnly
	}
	v.mount(stage.Mount{Kind: kind, Source: path, Target: path})
}

// showsHostPath reports whether a mount brings path into the private root.
func (v *fileView) showsHostPath(path string) bool {
	return slices.ContainsFunc(v.mounts, func(m stage.Mount) bool {
		return m.Kind != stage.Symlink && below(path, m.Target)
	})
}

// addPaths adds the policy's and the layout's paths to a view.
func (s *Sandbox) addPaths(v *fileView, tempDir string) {
	secrets := rootSecrets()
	for _, g := range s.policy.grants {
		if g.Kind == kindWrite {
			v.expose(g.Value, stage.Write)
		}
		// A read-only mount below a writable one would take the right to write away.
		if g.Kind == kindRead && !s.policy.hasGrant(kindWrite, g.Value) {
			v.exposeReadGrant(g.Value, secrets)
		}
	}
	for _, path := range s.layout.Read {
		v.expose(path, stage.Read)
	}
	for _, path := range s.layout.writablePaths() {
		v.expose(path, stage.Own)
	}
	for _, device := range stage.Devices {
		v.allow(device, stage.Device)
	}
	if v.privateRoot {
		s.completePrivateRoot(v, secrets)
	} else {
		v.allow(tempDir, stage.Own)
		v.allow("/proc", stage.Read)
	}
}

// exposeReadGrant makes a path readable. A private root masks the secrets in it
// later on. Without one, everything around them gets a rule of its own.
func (v *fileView) exposeReadGrant(path string, secrets []string) {
	if v.privateRoot {
		v.expose(path, stage.Read)
		return
	}
	v.allow(path, stage.List)
	for _, part := range coverExcept(path, secrets) {
		v.allow(part, stage.Read)
	}
}

// completePrivateRoot adds what only a private root has, and puts the mounts in order.
func (s *Sandbox) completePrivateRoot(v *fileView, secrets []string) {
	v.allow("/", stage.List)
	v.allow("/proc", stage.Write)
	v.allow("/dev/pts", stage.Device)
	for _, dir := range stage.TempDirs {
		if s.policy.isPrivateTemp(dir) {
			v.allow(dir, stage.Own)
		} else {
			v.allow(dir, stage.Write) // no connecting to sockets, which may be the host's
		}
	}
	for path, text := range s.policy.links {
		if !v.showsHostPath(path) {
			v.mount(stage.Mount{Kind: stage.Symlink, Source: text, Target: path})
		}
	}
	for _, path := range secrets {
		if v.showsHostPath(path) {
			v.mount(stage.Mount{Kind: stage.Mask, Target: path})
		}
	}
	v.addPins(s.layout.Dir, s.layout.Pins)
	if s.layout.Alias != "" {
		v.addAlias(s.layout.Dir, s.layout.Alias)
	}
	if s.layout.HomeAlias != "" {
		v.addAlias(s.layout.Home, s.layout.HomeAlias)
	}
	s.addSiblings(v)
	// Parents come first. Of two mounts at one path, the later stays on top.
	slices.SortStableFunc(v.mounts, func(a, b stage.Mount) int {
		return cmp.Compare(strings.Count(a.Target, "/"), strings.Count(b.Target, "/"))
	})
}

// addPins mounts each pinned file. It also mounts each directory between workDir
// and a pin onto itself: a mount point cannot be renamed, so the pin cannot be
// moved away with its parent.
func (v *fileView) addPins(workDir string, pins []Pin) {
	isMountPoint := map[string]bool{workDir: true}
	for _, pin := range pins {
		v.mount(stage.Mount{Kind: stage.ReadOnly, Source: pin.Source, Target: pin.Target})
		dir := filepath.Dir(pin.Target)
		for below(dir, workDir) && !isMountPoint[dir] {
			v.mount(stage.Mount{Kind: stage.Writable, Source: dir, Target: dir})
			isMountPoint[dir] = true
			dir = filepath.Dir(dir)
		}
	}
}

// addAlias repeats below alias every mount that lies at or below dir.
func (v *fileView) addAlias(dir, alias string) {
	var repeated []stage.Mount
	for _, m := range v.mounts {
		if below(m.Target, dir) {
			m.Target = strings.Replace(m.Target, dir, alias, 1)
			repeated = append(repeated, m)
		}
	}
	v.mounts = append(v.mounts, repeated...)
}

// addSiblings links to each granted path that lies near the layout's Original,
// so that a dependency at ../lib is found. A link grants nothing.
func (s *Sandbox) addSiblings(v *fileView) {
	const tooFar = "../../../"
	if s.layout.Original == "" {
		return
	}
	// In this order a directory comes before what it holds.
	for _, granted := range slices.Sorted(slices.Values(s.policy.explicitPaths)) {
		relative, err := filepath.Rel(s.layout.Original, granted)
		if err != nil || !strings.HasPrefix(relative, "../") || strings.HasPrefix(relative, tooFar) {
			continue
		}
		link := filepath.Join(s.layout.startDir(), relative)
		isTaken := slices.ContainsFunc(v.mounts, func(m stage.Mount) bool { return below(link, m.Target) || below(m.Target, link) })
		if !isTaken {
			v.mount(stage.Mount{Kind: stage.Symlink, Source: granted, Target: link})
		}
	}
}

// isPrivateTemp reports whether no grant brings host files, and with them host
// sockets, into one of a private root's temporary directories.
func (p *Policy) isPrivateTemp(dir string) bool { return !overlapsAny(dir, p.explicitPaths) }
