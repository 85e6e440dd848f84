package githook

import (
	"slices"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

func TestAmends(t *testing.T) {
	for args, want := range map[string]bool{
		"--amend":            true,
		"-am text --amen":    true,
		"-mtext --amend":     true,
		"-am --amend":        false,
		"--message --amend":  false,
		"-- --amend":         false,
		"--amend --no-amend": false,
	} {
		if got := amends(strings.Fields(args)); got != want {
			t.Errorf("git commit %s: got %v, want %v", args, got, want)
		}
	}
}

// The refs that a command line names are those that git itself would push.
func TestPushCommandAgreesWithGit(t *testing.T) {
	r := gittest.New(t)
	r.Commit()
	r.Sh(`
		git init -q --bare ../hub.git
		git -C ../hub.git config receive.advertisePushOptions true
		git remote add origin ../hub.git
		# In a dry run the server ends before it has read the push options, and git may die of SIGPIPE.
		git config remote.origin.receivepack 'serve() { git receive-pack "$@"; cat >/dev/null; }; serve'
		git push -qu origin main main:old
		git branch old
		git commit -q --allow-empty -m second
		git branch topic
		git tag v1`)
	repo, err := gitsafe.Discover(r.Dir, r.Env)
	r.Must(err)
	objects, err := repo.OpenStore("")
	r.Must(err)
	defer objects.Close()

	for _, args := range []string{
		"origin old", "origin HEAD", "-fu origin topic", "-o x origin +topic:other", "origin HEAD~:refs/heads/new",
		"--all", "origin --tags main", "origin tag v1", "origin v1 :old", "-d origin old", "origin refs/heads/t*:refs/heads/x/t*",
	} {
		updates, err := parsePush(repo, strings.Fields(args)).updates(objects)
		r.Must(err)
		var refs []string
		for _, update := range updates {
			refs = append(refs, update.remoteRef)
		}
		slices.Sort(refs)
		r.Want(strings.Join(refs, "\n"), `git push --dry-run --porcelain $1 | grep '^[ +*]' | cut -f2 | cut -d: -f2 | sort`, args)
	}
}
