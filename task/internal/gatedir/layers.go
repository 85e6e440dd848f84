package gatedir

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/history"
	"github.com/taskr-dev/taskr/task/internal/layer"
)

// This file chooses the shared layer that a subject begins from. Two rules keep
// a task's code from shaping what others get. A layer is built only from a commit
// of the user's own. And if commands ran in it, it serves only subjects that build on that commit.

// minLayerFiles is the size from which mounting a tree takes less time than writing it.
const minLayerFiles = 200

func (p *Pool) layers() layer.Store { return layer.Store{Repo: p.Dir} }

// LayerFor returns the layer whose output a task's worktree can begin from, or nil. It builds
// that if need be. Setups names those that need not run then. The caller must close the layer.
func (d *Dir) LayerFor(ctx context.Context, c *config.Config, subject Subject, report event.Reporter) (shared *layer.Layer, setups []string, err error) {
	files := &checkout{dir: d, path: d.path, config: c, subject: subject, report: report}
	search, err := files.newLayerSearch()
	if err != nil || search == nil {
		return nil, nil, err
	}
	shared, err = search.withOutput(ctx, gate.ReuseBuilds)
	if err != nil || shared == nil {
		return nil, nil, err
	}
	for name, key := range shared.Setups {
		if search.subjectKeys[name].Run == key {
			setups = append(setups, name)
		}
	}
	return shared, setups, nil
}

// findLayer returns an open layer for the gates, or nil.
func (c *checkout) findLayer(ctx context.Context, reuse gate.Reuse) (*layer.Layer, error) {
	search, err := c.newLayerSearch()
	if err != nil || search == nil {
		return nil, err
	}
	if reuse != gate.ReuseNothing {
		if shared, err := search.withOutput(ctx, reuse); err != nil || shared != nil {
			return shared, err
		}
	}
	return search.checkoutLayer(ctx)
}

// A layerSearch finds or builds the layers for one subject.
type layerSearch struct {
	// user is the checkout that is to use the layer.
	user *checkout
	// base is the newest commit of the user's own that the subject builds on.
	base Subject
	// subjectKeys and baseKeys identify the setups on the two trees. They are set by withOutput.
	subjectKeys, baseKeys map[string]gate.SetupKey
}

// newLayerSearch returns nil if no layer could serve the subject.
func (c *checkout) newLayerSearch() (*layerSearch, error) {
	commit, err := c.usersCommit()
	if err != nil || commit.IsZero() {
		return nil, err
	}
	tree, err := history.TreeOf(c.dir.objects, commit)
	if err != nil {
		return nil, err
	}
	s := &layerSearch{user: c, base: Subject{Commit: commit, Tree: tree, Base: commit, Target: c.subject.Target}}
	if _, fits := s.distance(tree, c.subject.Tree); !fits {
		return nil, nil
	}
	return s, nil
}

// usersCommit returns the base, or else the commit at which that left the target. It is zero if there is none.
func (c *checkout) usersCommit() (gitsafe.Hash, error) {
	if c.isBaseAccepted() {
		return c.subject.Base, nil
	}
	if c.subject.Target == "" || !c.dir.objects.Has(c.subject.Base) {
		return gitsafe.Hash{}, nil
	}
	tip, err := c.dir.pool.Repo.Ref(c.subject.Target)
	if err != nil || tip.IsZero() {
		return gitsafe.Hash{}, err
	}
	fork, err := findFork(c.dir.objects, c.subject.Base, tip)
	return fork.point, err
}

// distance counts the files in which two trees differ. A checkout of one does not fit the other if
// attributes differ, also perhaps in a submodule: they decide how the unchanged files are written.
func (s *layerSearch) distance(from, to gitsafe.Hash) (files int, fits bool) {
	changes, err := s.user.dir.objects.Diff(from, to)
	if err != nil {
		return 0, false // git has pruned the layer's tree
	}
	changesRules := func(c gitsafe.Change) bool {
		return path.Base(c.Path) == ".gitattributes" || c.To.Mode == gitsafe.Submodule
	}
	return len(changes), !slices.ContainsFunc(changes, changesRules)
}

// anyChange is also true if the trees cannot be compared.
func (s *layerSearch) anyChange(from, to gitsafe.Hash, matches func(gitsafe.Change) bool) bool {
	changes, err := s.user.dir.objects.Diff(from, to)
	return err != nil || slices.ContainsFunc(changes, matches)
}

// redirectsLink finds what a build tool misses: it takes the time of a link from the file behind it, which may be old.
func redirectsLink(c gitsafe.Change) bool {
	return c.To.Mode == gitsafe.Symlink && !c.From.Hash.IsZero()
}

// canBuildOn reports whether the base's build may begin from an earlier one. Output of a
// deleted file would stay in every later layer, and could fail tasks that have no part in it.
func (s *layerSearch) canBuildOn(m layer.Manifest) bool {
	leavesStaleOutput := func(c gitsafe.Change) bool { return c.To.Hash.IsZero() || redirectsLink(c) }
	return m.Failure == "" && s.isInherited(m) && !s.anyChange(m.Tree, s.base.Tree, leavesStaleOutput)
}

// isInherited reports whether the subject builds on a layer's commit, and can use its files.
func (s *layerSearch) isInherited(m layer.Manifest) bool {
	found, err := history.Contains(s.user.dir.objects, s.base.Commit, m.Commit)
	if err != nil || !found {
		return false
	}
	_, fits := s.distance(m.Tree, s.base.Tree)
	return fits
}

func layerKey(kind layer.Kind, parts ...string) string {
	return fmt.Sprintf("%s-%.16x", kind, sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// checkoutLayer returns a layer with just the files of a tree near the base, where that pays.
func (s *layerSearch) checkoutLayer(ctx context.Context) (*layer.Layer, error) {
	// The checkout for the user's own files is written once and scanned at every
	// save, and a scan takes twice as long through an overlay that was just mounted.
	if s.user.isOwn || s.user.config.Policy().Isolation() != confine.Full {
		return nil, nil
	}
	files, err := s.user.dir.objects.Files(s.base.Tree)
	if err != nil || len(files) < minLayerFiles {
		return nil, err
	}
	seen, err := s.user.keyContext()
	if err != nil {
		return nil, err
	}
	return s.obtain(ctx, recipe{
		kind: layer.Checkout,
		key:  layerKey(layer.Checkout, seen[keyGit], seen[keyFetchedObjects]),
		serves: func(m layer.Manifest) bool {
			differing, fits := s.distance(m.Tree, s.base.Tree)
			return fits && differing <= len(files)/10
		},
	})
}

// withOutput returns a layer in which commands have run, or nil.
func (s *layerSearch) withOutput(ctx context.Context, reuse gate.Reuse) (shared *layer.Layer, err error) {
	s.subjectKeys, err = s.user.setupKeys(s.user.subject)
	if err == nil {
		s.baseKeys, err = s.user.setupKeys(s.base)
	}
	if err != nil {
		return nil, ctx.Err() // whoever runs the setup reports a fault in its inputs
	}
	if reuse == gate.ReuseBuilds {
		if shared, err := s.buildLayer(ctx); err != nil || shared != nil {
			return shared, err
		}
	}
	return s.setupLayer(ctx, s.subjectKeys)
}

func (c *checkout) setupKeys(subject Subject) (map[string]gate.SetupKey, error) {
	other := &checkout{dir: c.dir, path: c.path, config: c.config, subject: subject}
	request, err := other.request(c.config.Gates())
	if err != nil {
		return nil, err
	}
	return gate.SetupKeys(request)
}

// setupLayer returns a layer with the output of just those shared setups that have the wanted keys on the base.
func (s *layerSearch) setupLayer(ctx context.Context, wanted map[string]gate.SetupKey) (*layer.Layer, error) {
	var names, keys []string
	for _, setup := range s.user.config.Gates().WithRole(gate.AsSetup) {
		if key := wanted[setup.Name].Run; setup.Share && key == s.baseKeys[setup.Name].Run {
			names = append(names, setup.Name)
			keys = append(keys, key)
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	return s.obtain(ctx, recipe{kind: layer.Setup, key: layerKey(layer.Setup, keys...), setups: names, serves: s.isInherited})
}

// buildLayer returns a layer in which the warm commands have run on the base.
func (s *layerSearch) buildLayer(ctx context.Context) (*layer.Layer, error) {
	var names, recipes []string
	anyIsWarm := false
	for _, setup := range s.user.config.Gates().WithRole(gate.AsSetup) {
		isWarm := len(setup.Warm) > 0
		anyIsWarm = anyIsWarm || isWarm
		if isWarm || setup.Share || setup.Name == gate.SetupName {
			names = append(names, setup.Name)
			recipes = append(recipes, s.baseKeys[setup.Name].Recipe)
		}
	}
	if !anyIsWarm || s.anyChange(s.base.Tree, s.user.subject.Tree, redirectsLink) {
		return nil, nil
	}
	return s.obtain(ctx, recipe{
		kind:   layer.Build,
		key:    layerKey(layer.Build, recipes...),
		setups: names,
		serves: func(m layer.Manifest) bool { return m.Tree == s.base.Tree && s.isInherited(m) },
	})
}
