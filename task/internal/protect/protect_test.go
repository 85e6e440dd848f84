package protect

import (
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// A story is a repository, a change to it, and the paths of that which are protected.
type story struct {
	name string
	// committed makes what is in HEAD, and untracked what else lies in the checkout.
	committed, untracked string
	change               string
	patterns             []string
	want                 string
}

// gitDirParts is all of a git directory but its HEAD.
const gitDirParts = "mkdir -p d/objects d/refs; touch d/objects/k d/refs/k d/config"

var stories = []story{
	{name: "names in any directory and case",
		change: "mkdir -p a/.GitHub/workflows lefthook.d; touch a/.GitHub/workflows/ci a/.GitHub/README a/lefthook.yml lefthook.d/x plain",
		want:   "a/.GitHub/workflows/ci a/lefthook.yml"},
	{name: "the end of a chain from a pattern", patterns: []string{"deploy.sh"},
		committed: "touch real other; ln -s real middle; ln -s middle deploy.sh",
		change:    "echo new | tee real other", want: "real"},
	{name: "a link in the middle of a chain", patterns: []string{"deploy.sh"},
		committed: "touch real other; ln -s real middle; ln -s middle deploy.sh",
		change:    "ln -sf other middle", want: "middle"},
	{name: "a link deep in a protected directory",
		committed: "mkdir -p a/.claude/b tools; touch tools/x; ln -s ../../../tools a/.claude/b/c; ln -s ../further tools/link",
		change:    "touch tools/new further plain", want: "further tools/new"},
	{name: "a link in place of a pattern's directory", patterns: []string{"*/deploy/*.sh"},
		committed: "touch README",
		change:    "mkdir svc other; touch other/go.sh other/notes; ln -s ../other svc/deploy; ln -s README alias",
		want:      "other/go.sh svc/deploy"},
	{name: "the second half behind such a link",
		committed: "mkdir a; ln -s ../meta a/.github",
		change:    "mkdir -p meta/workflows; touch meta/workflows/ci meta/README", want: "meta/workflows/ci"},
	{name: "the removal of such a link",
		committed: "mkdir -p meta/workflows; touch meta/workflows/ci; ln -s meta .github; ln -s meta plain",
		change:    "rm .github plain", want: ".github"},
	{name: "a link on the way to a hook",
		committed: "mkdir -p hooks/v1; touch hooks/v1/hook; ln -s v1 hooks/current",
		untracked: "mkdir -p .git/hooks; ln -s ../../hooks/current/hook .git/hooks/post-checkout",
		change:    "cp -r hooks/v1 hooks/v2; touch hooks/v2/notes; ln -sfn v2 hooks/current", want: "hooks/current hooks/v2/hook"},
	{name: "a link on the way to the hooks directory",
		committed: "mkdir v1 v2; touch v1/x v2/x; ln -s v1 current; git config core.hooksPath current",
		change:    "ln -sfn v2 current", want: "current"},
	{name: "what an untracked link leads to",
		untracked: "ln -s env.sh .envrc; mkdir .vscode; ln -s ../tasks.json .vscode/tasks.json",
		change:    "touch env.sh tasks.json plain", want: "env.sh tasks.json"},
	{name: "files that git's configuration names",
		untracked: "git config include.path ../shared; git config includeIf.onbranch:other.path ../later; git config core.attributesFile rules",
		change:    "touch shared later rules plain", want: "later rules shared"},

	{name: "links that stay inside",
		committed: "mkdir -p d/e; touch d/e/f; ln -s /etc/passwd old",
		change:    "ln -s d/e/../.. up; ln -s missing dangling; echo new >d/e/f; rm old"},
	{name: "links that leave or loop",
		change: "mkdir d; touch d/f; ln -s /etc d/abs; ln -s ../../x d/up; ln -s .git/config git; ln -s loop loop",
		want:   "d/abs d/up git loop"},
	{name: "a change that makes an old link leave",
		committed: "mkdir -p d/e; touch d/e/f; ln -s d/e/../.. up",
		change:    "rm -r d/e; ln -s . d/e", want: "d/e"},
	{name: "the removal of a link that kept another inside",
		committed: "mkdir -p a/b; touch a/b/f; ln -s a/b deep; ln -s deep/../.. up",
		change:    "rm deep", want: "deep"},
	{name: "a directory that a dangling link waited for",
		committed: "ln -s d/../../x up", change: "mkdir d; touch d/f plain", want: "d/f"},
	{name: "files beside the way of a link that left before",
		committed: `mkdir d; touch d/f; ln -s d/../../x up; ln -s "$PWD/d/f" abs`, change: "echo new | tee d/f d/g"},
	{name: "a way out through an untracked link",
		untracked: "mkdir out; ln -s /etc out/result", change: "ln -s out/result/passwd x", want: "x"},

	{name: "part of a git directory", change: gitDirParts},
	{name: "the rest of a git directory", committed: gitDirParts, change: "touch d/HEAD plain", want: "d/HEAD"},
	{name: "the rest of an untracked git directory", untracked: "mkdir d; touch d/HEAD",
		change: gitDirParts, want: "d/config d/objects/k d/refs/k"},
	{name: "a git directory made of links", committed: "mkdir d; touch d/HEAD; ln -s ../settings d/config",
		change: "ln -s . d/objects; ln -s . d/refs; touch settings", want: "d/objects d/refs settings"},
	{name: "the common directory of a git directory", committed: gitDirParts + "; mkdir w; touch w/HEAD; echo ../d >w/commondir",
		change: "echo new >d/config", want: "d/config"},
	{name: "a new submodule", change: "git init -q sub; git -C sub commit -q --allow-empty -m first", want: "sub"},

	{name: "an ignore rule that goes", committed: `printf '.env\n*.log\n' >.gitignore`, untracked: "touch .env",
		change: "echo '*.log' >.gitignore", want: ".gitignore"},
	{name: "an ignore rule that is overruled", committed: "echo .env >.gitignore", untracked: "mkdir a b; touch a/.env",
		change: "mkdir a b; echo '!.env' | tee a/.gitignore b/.gitignore", want: "a/.gitignore"},
	{name: "an ignore rule that hid no untracked file",
		committed: `printf '.env\n*.log\n' >.gitignore; touch kept.log; git add -f kept.log`, untracked: "touch .env",
		change: "echo '.env*' >.gitignore"},
}

func open(r *gittest.Repo) (*gitsafe.Repo, *gitsafe.Store) {
	repo, err := gitsafe.Discover(r.Dir, r.Env)
	r.Must(err)
	objects, err := repo.OpenStore(r.TempDir())
	r.Must(err)
	r.Cleanup(objects.Close)
	return repo, objects
}

func treeOf(r *gittest.Repo, objects *gitsafe.Store, revision string) gitsafe.Hash {
	hash, err := objects.Resolve(revision)
	r.Must(err)
	commit, err := objects.Commit(hash)
	r.Must(err)
	return commit.Tree
}

func judge(r *gittest.Repo, objects *gitsafe.Store, before, after gitsafe.Hash, rules Rules) []string {
	changes, err := objects.Diff(before, after)
	r.Must(err)
	protected, err := Paths(objects, before, changes, rules)
	r.Must(err)
	return protected
}

func TestPaths(t *testing.T) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			r := gittest.New(t)
			r.Sh(s.committed)
			r.Commit()
			r.Sh("git worktree add -q ../change\n" + s.untracked)
			r.At("../change").Sh(s.change)
			r.At("../change").Commit()
			repo, objects := open(r)
			rules := Rules{Checkout: repo, Patterns: s.patterns, HostFiles: repo.ConfigPaths()}
			got := judge(r, objects, treeOf(r, objects, "main"), treeOf(r, objects, "change"), rules)
			if strings.Join(got, " ") != s.want {
				t.Errorf("got %q, want %q", got, s.want)
			}
		})
	}
}

func TestPatternsMatchAsDoublestarDoes(t *testing.T) {
	patterns := []string{"a", "a/b", "*/b", "**/b", "a/**", "a/**/c", "*.sh", "{a/b,c}/c", "{a,{b,c/a}}", "[{a]/b", `\{a,b}`, "a/{,b}c", "**/a/*"}
	paths := []string{"a", "b", "c", "ab", "a/b", "a/c", "a/bc", "c/a", "c/c", "b/b", "a/b/c", "b/a/c", "x.sh", "a/x.sh", "{/b", "{a,b}"}
	for _, pattern := range patterns {
		m := newMatcher([]string{pattern})
		for _, path := range paths {
			want := doublestar.MatchUnvalidated(pattern, path) || doublestar.MatchUnvalidated(pattern+"/**", path)
			if got := m.matches(path); got != want {
				t.Errorf("%s on %s: got %v", pattern, path, got)
			}
		}
	}
}

// One changed file in a tree of 50,000, which is listed whole for its links.
func BenchmarkPaths(b *testing.B) {
	r := gittest.New(b)
	r.Sh(`blob=$(git hash-object -w /dev/null)
		seq 50000 | awk -v blob=$blob '{ printf "100644 %s\t%d/%d/%d\n", blob, $1 % 50, $1 % 3000, $1 }' | git update-index --index-info
		git commit -qm first; touch new; git add new; git commit -qm second; git repack -qd`)
	repo, objects := open(r)
	before := treeOf(r, objects, "HEAD~")
	after := treeOf(r, objects, "HEAD")
	for b.Loop() {
		judge(r, objects, before, after, Rules{Checkout: repo, HostFiles: repo.ConfigPaths()})
	}
}
