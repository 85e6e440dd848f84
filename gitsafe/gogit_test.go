package gitsafe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
	"github.com/taskr-dev/taskr/gitsafe/internal/odb"
	"github.com/taskr-dev/taskr/gitsafe/internal/refs"
)

// Each test here shows a fault in go-git for which taskr keeps code of its own,
// beside the right result from git or from that code. So a test fails when a
// new version of go-git mends its fault.

// mended reports that go-git no longer has a fault, and names the code that works around it.
func mended(t *testing.T, workaround string) {
	t.Helper()
	t.Errorf("go-git has mended this fault: see whether %s can go, and update the table in docs/architecture.md", workaround)
}

// openGoGit returns go-git's own storage for a repository.
func openGoGit(r *gittest.Repo) *filesystem.Storage {
	// Alternates may lie anywhere, so they get the whole file system.
	options := filesystem.Options{AlternatesFS: osfs.New("/")}
	return filesystem.NewStorageWithOptions(osfs.New(filepath.Join(r.Dir, ".git")), cache.NewObjectLRUDefault(), options)
}

// newCommitted returns a repository with one commit, which has the files a and dir/b.
func newCommitted(t *testing.T) *gittest.Repo {
	r := gittest.New(t)
	r.Write("a", "a\n")
	r.Write("dir/b", "b\n")
	r.Commit()
	return r
}

func TestGoGitMissesObjects(t *testing.T) {
	for name, script := range map[string]string{
		"in a pack of git maintenance": `git maintenance run --task=loose-objects; git prune-packed`,
		"in a relative alternate": `
			mv .git/objects ../lent; mkdir -p .git/objects/info
			echo ../../../lent >.git/objects/info/alternates`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newCommitted(t)
			r.Sh(script)
			blob := hashOf(r, "git rev-parse HEAD:a")
			_, store := open(r)
			_, err := store.Blob(blob)
			r.Must(err)
			if _, err := openGoGit(r).EncodedObject(plumbing.BlobObject, blob.id()); err == nil {
				mended(t, "internal/odb")
			}
		})
	}
}

func TestGoGitMissesObjectsThatGitPacksMeanwhile(t *testing.T) {
	r := newCommitted(t)
	first := hashOf(r, "git rev-parse HEAD:a")
	second := hashOf(r, "git rev-parse HEAD:dir/b")
	_, store := open(r)
	goGit := openGoGit(r)
	_, err := store.Blob(first)
	r.Must(err)
	_, err = goGit.EncodedObjectSize(Hash{1}.id()) // a miss makes it list the packs
	if !errors.Is(err, plumbing.ErrObjectNotFound) {
		t.Fatal(err)
	}

	r.Sh("git gc -q")
	_, err = store.Blob(second)
	r.Must(err)
	if _, err := goGit.EncodedObject(plumbing.BlobObject, second.id()); err == nil {
		mended(t, "internal/odb")
	}
}

func TestGoGitReturnsADamagedLooseObject(t *testing.T) {
	r := newCommitted(t)
	r.Sh(`path() { git rev-parse HEAD:$1 | sed 's|..|.git/objects/&/|'; }; cp -f $(path dir/b) $(path a)`)
	blob := hashOf(r, "git rev-parse HEAD:a")
	_, store := open(r)
	if _, err := store.Blob(blob); err == nil {
		t.Error("taskr read it")
	}
	if err := readWithGoGit(r, blob); err != nil {
		mended(t, "internal/odb/loose.go")
	}
}

func readWithGoGit(r *gittest.Repo, h Hash) error {
	blob, err := object.GetBlob(openGoGit(r), h.id())
	if err != nil {
		return err
	}
	content, err := blob.Reader()
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(io.Discard, content)
	return err
}

func TestGoGitRefusesIndexes(t *testing.T) {
	for name, script := range map[string]string{
		"split":  `git update-index --split-index`,
		"sparse": `git sparse-checkout set --cone --sparse-index other`,
		// This is what index.skipHash writes, from git 2.40 on.
		"without a checksum": `truncate -s -20 .git/index; truncate -s +20 .git/index`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newCommitted(t)
			r.Sh(script)
			repo, store := open(r)
			entries, err := store.ReadIndex(repo.IndexPath(false))
			r.Must(err)
			r.Want(fmt.Sprint(len(entries)), "git ls-files | wc -l")
			if _, err := openGoGit(r).Index(); err == nil {
				mended(t, "internal/index")
			}
		})
	}
}

func TestGoGitDropsAssumeUnchanged(t *testing.T) {
	const assumedUnchanged = "h a"
	r := newCommitted(t)
	r.Sh("git update-index --assume-unchanged a")
	repo, store := open(r)
	entries, err := store.ReadIndex(repo.IndexPath(false))
	r.Must(err)
	r.Write(".git/index", string(EncodeIndex(entries)))
	r.Want(assumedUnchanged, "git ls-files -v a")

	goGit := openGoGit(r)
	index, err := goGit.Index()
	r.Must(err)
	r.Must(goGit.SetIndex(index))
	if r.Sh("git ls-files -v a") == assumedUnchanged {
		mended(t, "internal/index")
	}
}

func TestGoGitMisreadsConfig(t *testing.T) {
	const user = "[user]\nname = Right\n"
	for name, text := range map[string]string{
		"rebase = merges":    user + "[branch \"main\"]\nrebase = merges\n",
		"a negative refspec": user + "[remote \"origin\"]\nurl = ../origin\nfetch = ^refs/heads/x\n",
		"Latin-1":            user + "[alias]\nx = caf\xe9\n",
		"an include":         "[include]\npath = user.inc\n",
	} {
		t.Run(name, func(t *testing.T) {
			r := gittest.New(t)
			r.Write(".git/user.inc", user)
			r.Write(".git/config", text)
			repo, _ := open(r)
			r.Want("Right", "git config user.name")
			r.Want(repo.config.Values["user.name"], "git config user.name")

			config, err := openGoGit(r).Config()
			if err == nil {
				err = config.Validate()
			}
			if err == nil && config.User.Name == "Right" {
				mended(t, "internal/config")
			}
		})
	}
}

func TestGoGitWritesRefsUnsafely(t *testing.T) {
	// newMove returns a repository, and a move of its branch to a new commit.
	newMove := func(t *testing.T) (r *gittest.Repo, from, to *plumbing.Reference) {
		r = newCommitted(t)
		from = plumbing.NewHashReference(plumbing.Main, hashOf(r, "git rev-parse main").id())
		to = plumbing.NewHashReference(plumbing.Main, hashOf(r, "git commit-tree -m next main^{tree}").id())
		return r, from, to
	}

	t.Run("it ignores git's lock", func(t *testing.T) {
		r, from, to := newMove(t)
		r.Write(".git/refs/heads/main.lock", "")
		r.Sh(`! git update-ref refs/heads/main $1`, to.Hash().String())
		r.Want(from.Hash().String(), "git rev-parse main")
		if err := openGoGit(r).CheckAndSetReference(to, from); err != nil {
			mended(t, "update.go")
		}
	})
	t.Run("it writes no reflog", func(t *testing.T) {
		r, from, to := newMove(t)
		r.Must(openGoGit(r).CheckAndSetReference(to, from))
		if r.Sh("wc -l <.git/logs/refs/heads/main") != "1" {
			mended(t, "update.go")
		}
	})
	t.Run("a failed comparison breaks a packed branch", func(t *testing.T) {
		r, _, to := newMove(t)
		r.Sh("git pack-refs --all; git rev-parse --verify main")
		if err := openGoGit(r).CheckAndSetReference(to, to); err == nil {
			t.Fatal("the comparison did not fail")
		}
		if r.Command("git rev-parse --verify main").Run() == nil {
			mended(t, "update.go")
		}
	})
}

func TestGoGitRefusesValidRefNames(t *testing.T) {
	r := gittest.New(t)
	for _, name := range []plumbing.ReferenceName{"ORIG_HEAD", "refs/heads/a/@", "refs/tags/-rc"} {
		r.Sh(`git check-ref-format --allow-onelevel "$1"`, name.String())
		if !refs.ValidName(name) {
			t.Errorf("taskr refuses %s", name)
		}
		if name.Validate() == nil {
			mended(t, "refs.ValidName")
		}
	}
}

func TestGoGitCannotWalkAShallowClone(t *testing.T) {
	origin := newCommitted(t)
	origin.Commit()
	origin.Commit()
	origin.Sh(`git clone -q --depth 2 --no-local . ../shallow`)
	r := origin.At("../shallow")
	tip := hashOf(r, "git rev-parse HEAD")
	edge := hashOf(r, "git rev-parse HEAD~")
	_, store := open(r)
	if commits, err := store.Between(tip, edge); err != nil || len(commits) != 1 {
		t.Fatal(commits, err)
	}

	goGit := openGoGit(r)
	tipCommit, err := object.GetCommit(goGit, tip.id())
	r.Must(err)
	edgeCommit, err := object.GetCommit(goGit, edge.id())
	r.Must(err)
	if _, err := tipCommit.IsAncestor(edgeCommit); err == nil {
		mended(t, "history.go")
	}
}

func TestGoGitCannotWalkATreeWithAControlCharacter(t *testing.T) {
	r := gittest.New(t)
	r.Write("Icon\r", "") // macOS makes such files
	r.Commit()
	root := hashOf(r, "git rev-parse HEAD^{tree}")
	_, store := open(r)
	if files, err := store.Files(root); err != nil || len(files) != 1 {
		t.Fatal(files, err)
	}

	tree, err := object.GetTree(openGoGit(r), root.id())
	r.Must(err)
	walker := object.NewTreeWalker(tree, true, nil)
	defer walker.Close()
	if _, _, err := walker.Next(); err == nil {
		mended(t, "diff.go")
	}
}

// writeLiteralTree stores a tree with one file, whether or not git approves of it.
func writeLiteralTree(r *gittest.Repo, mode, name string) Hash {
	blob := hashOf(r, "echo x | git hash-object -w --stdin")
	r.Write("tree", fmt.Sprintf("%s %s\x00%s", mode, name, blob[:]))
	return hashOf(r, "git hash-object -w -t tree --literally tree")
}

func TestGoGitCallsAFileExecutableThatGitDoesNot(t *testing.T) {
	r := gittest.New(t)
	root := writeLiteralTree(r, "100654", "old")
	r.Want("100644", "git ls-tree $1 | cut -c-6", root.String())
	_, store := open(r)
	if entry, err := store.Lookup(root, "old"); err != nil || entry.Mode != Regular {
		t.Fatal(entry, err)
	}

	tree, err := object.GetTree(openGoGit(r), root.id())
	r.Must(err)
	if Mode(tree.Entries[0].Mode) == Regular {
		mended(t, "correctExecutables")
	}
}

func TestGoGitImportsATreeThatHoldsDotGit(t *testing.T) {
	r := gittest.New(t)
	root := writeLiteralTree(r, "100644", ".git")
	r.Sh(`echo $1 | git pack-objects -q --stdout >pack`, root.String())
	pack, err := os.ReadFile(filepath.Join(r.Dir, "pack"))
	r.Must(err)
	_, store := open(gittest.New(t))
	err = store.Import(bytes.NewReader(pack), 1<<20, Hash{})
	if err == nil || !strings.Contains(err.Error(), "git refuses its entry") {
		t.Fatal(err)
	}

	goGit := memory.NewStorage()
	err = packfile.UpdateObjectStorage(goGit, bytes.NewReader(pack))
	if err == nil {
		_, err = object.GetTree(goGit, root.id())
	}
	if err != nil {
		mended(t, "fsck.go")
	}
}

// The bytes that are allocated stand in for the time, which would be noisy.
func TestGoGitIsQuadraticInALongCommitHeader(t *testing.T) {
	signature := strings.Repeat(" line\n", 2000)
	data := fmt.Appendf(nil, "tree %s\nauthor a <b> 1 +0000\ncommitter a <b> 1 +0000\ngpgsig x\n%s\nmessage\n", Hash{1}, signature)
	linear := 100 * uint64(len(data))

	ours := bytesAllocated(t, func() error {
		_, err := decodeCommit(Hash{}, data)
		return err
	})
	if ours > linear {
		t.Errorf("taskr allocates %d bytes for a commit of %d", ours, len(data))
	}
	theirs := bytesAllocated(t, func() error {
		return new(object.Commit).Decode(odb.Loaded(plumbing.CommitObject, plumbing.ZeroHash, data))
	})
	if theirs <= linear {
		mended(t, "withoutExtraHeaders")
	}
}

func bytesAllocated(t *testing.T, work func() error) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if err := work(); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// The code for this is in worktree, which may not import go-git.
func TestGoGitIgnoresOtherFilesThanGit(t *testing.T) {
	r := gittest.New(t)
	for _, c := range []struct{ rules, path string }{
		{"[!a].txt", "b.txt"},
		{"[[:digit:]].txt", "1.txt"},
		{"*.log\n!dir", "dir/a.log"},
	} {
		r.Write(".gitignore", c.rules)
		r.Want(c.path, `git check-ignore "$1"`, c.path)
		var patterns []gitignore.Pattern
		for line := range strings.SplitSeq(c.rules, "\n") {
			patterns = append(patterns, gitignore.ParsePattern(line, nil))
		}
		if gitignore.NewMatcher(patterns).Match(strings.Split(c.path, "/"), false) {
			mended(t, "worktree/internal/pattern")
		}
	}
}
