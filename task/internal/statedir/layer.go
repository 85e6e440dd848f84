package statedir

import (
	"path/filepath"

	"github.com/taskr-dev/taskr/task/internal/trash"
)

// LayerDir is the directory of a shared layer.
type LayerDir string

// SharedLayers is the directory that holds each layer's.
func (r Repo) SharedLayers() string { return r.join("shared") }

// SharedLayer returns the directory of the layer with a name.
func (r Repo) SharedLayer(name string) LayerDir {
	return LayerDir(filepath.Join(r.SharedLayers(), name))
}

// Trash is where large trees are while they are being deleted.
func (r Repo) Trash() trash.Dir { return trash.Dir(r.join("trash")) }

// Name is the directory's own name.
func (l LayerDir) Name() string { return filepath.Base(string(l)) }

// Gates is the layer as the gate checkout that it was while it was built.
func (l LayerDir) Gates() GateDir { return GateDir(l) }

// Manifest is the file that describes a whole layer.
func (l LayerDir) Manifest() string { return filepath.Join(string(l), "layer.json") }

// Contents lists what has to go to remove a layer, in order.
func (l LayerDir) Contents() []string { return []string{l.Manifest(), string(l)} }

// LayerMark is the file that names the layer which a sandbox began from.
func (s Sandbox) LayerMark() string { return filepath.Join(s.Meta(), "layer.json") }

// Incoming is where copies from a layer are made, before they are moved into place.
func (s Sandbox) Incoming() Sandbox { return Sandbox(filepath.Join(s.Meta(), "incoming")) }

// OverlayScratch holds the kernel's own directories while the sandbox's are mounted over a layer's.
func (s Sandbox) OverlayScratch() Sandbox { return Sandbox(filepath.Join(s.Meta(), "overlay")) }

// FixedPaths is where commands see the places of a sandbox that shares output with others, under isolation full.
const FixedPaths = Sandbox("/taskr-sandbox")
