package gitsafe

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// readEverything reads the index and every file of HEAD.
func readEverything(repo *Repo, store *Store) error {
	if _, err := store.ReadIndex(repo.IndexPath(false)); err != nil {
		return err
	}
	head, err := store.Resolve("HEAD")
	if err != nil {
		return err
	}
	commit, err := store.Commit(head)
	if err != nil {
		return err
	}
	files, err := store.Files(commit.Tree)
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := store.CopyBlob(io.Discard, file.Hash); err != nil {
			return err
		}
	}
	return nil
}

func TestDamageIsNamed(t *testing.T) {
	const setUp = `
		seq 5000 >big; git add -A; git commit -qm packed; git repack -qad
		echo a >a; echo b >b; git add -A; git commit -qm loose
		chmod -R u+w .git/objects
		pack=$(ls .git/objects/pack/*.pack)
		loose() { git rev-parse HEAD:$1 | sed 's|..|.git/objects/&/|'; }
	`
	for damage, want := range map[string]string{
		`printf XXXX | dd of=$pack bs=1 seek=2000 conv=notrunc`: ".pack is damaged",
		`truncate -s 100 $pack`:                                 ".pack is damaged",
		`truncate -s 1040 ${pack%pack}idx`:                      ".pack is damaged",
		`cp $(loose b) $(loose a)`:                              "does not match its hash",
		`echo junk >.git/refs/heads/main`:                       "ref refs/heads/main is damaged",
		`git pack-refs --all; echo junk >>.git/packed-refs`:     "packed-refs is damaged",
		`printf X | dd of=.git/index bs=1 seek=30 conv=notrunc`: "index is damaged",
	} {
		r := gittest.New(t)
		r.Sh(setUp + damage)
		err := readEverything(open(r))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", damage, err, want)
		}
	}
}

// packOfTree returns a pack with one commit, whose tree a script prints with
// `entry MODE NAME [FILE]`. FILE holds the entry's raw hash; by default
// that is a blob in the pack.
func packOfTree(t *testing.T, script string) (pack []byte, tip Hash) {
	r := gittest.New(t)
	blob := hashOf(r, "echo x | git hash-object -w --stdin")
	r.Write("blob", string(blob[:]))
	r.Write("absent", strings.Repeat("x", len(blob)))
	r.Sh(`entry() { printf '%s %s\0' "$1" "$2"; cat "${3:-blob}"; }; exec >tree; ` + script)
	tree := hashOf(r, "git hash-object -w -t tree --literally tree")
	tip = hashOf(r, "git commit-tree -m message $1", tree.String())
	r.Sh(`printf '%s\n' "$@" | git pack-objects -q --window=0 --stdout >pack`, tip.String(), tree.String(), blob.String())
	pack, err := os.ReadFile(filepath.Join(r.Dir, "pack"))
	r.Must(err)
	return pack, tip
}

func TestImportRefusesWhatFsckWould(t *testing.T) {
	for _, tree := range []string{
		"entry 100644 .git",
		"entry 100644 .GIT",
		"entry 100644 '.git '",
		"entry 100644 .g\u200cit",
		"entry 100644 git~1",
		"entry 100644 ..",
		"entry 100644 x/y",
		"entry 120000 .gitmodules",
		"entry 100644 b; entry 100644 a",
		"entry 100644 a; entry 120000 a",
		"entry 0100644 a",
		"entry 100664 a",
		"entry 170000 a",
		"entry 40000 wrong-kind",
		"entry 100644 missing absent",
	} {
		pack, tip := packOfTree(t, tree)
		_, store := open(gittest.New(t))
		if err := store.Import(bytes.NewReader(pack), 1<<20, tip); err == nil {
			t.Errorf("accepted: %s", tree)
		}
	}
}

func TestImportTakesASoundPackWithinItsLimit(t *testing.T) {
	pack, tip := packOfTree(t, "entry 100644 fine")
	_, store := open(gittest.New(t))
	if err := store.Import(bytes.NewReader(pack), 10, tip); !errors.Is(err, ErrTooLarge) {
		t.Errorf("over the limit: %v", err)
	}
	if err := store.Import(bytes.NewReader(pack), 1<<20, tip); err != nil {
		t.Errorf("within the limit: %v", err)
	}
}

func TestObjectsSurviveARunningCollector(t *testing.T) {
	r := gittest.New(t)
	r.Commit()
	_, store := open(r)
	head := resolve(r, store, "HEAD")
	blob, err := store.WriteBlob(strings.NewReader("work"), 4)
	r.Must(err)
	tree, err := store.WriteTree([]Entry{{"f", Regular, blob}})
	r.Must(err)
	next, err := store.WriteCommit(Commit{Tree: tree, Parents: []Hash{head}, Message: "m"})
	r.Must(err)

	// These are the steps of UpdateRef, with a gc before the ref moves.
	published, err := store.publish(next, []Hash{head})
	r.Must(err)
	r.Sh("git gc -q --prune=now")
	r.Write(".git/refs/heads/task", next.String()+"\n")
	r.Must(store.repackIfPruned(published))
	r.Want("work", "git fsck --strict; git cat-file blob task:f")
}
