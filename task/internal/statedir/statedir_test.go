package statedir

import (
	"strings"
	"testing"
	"time"
)

func TestNoTwoTasksShareADirectory(t *testing.T) {
	long := strings.Repeat("x", 60)
	owners := map[string]string{}
	for _, name := range []string{"a-b", "a/b", "a.b", "a_b", "ä", "ö", long, long + "y"} {
		id := TaskID(name)
		if other, taken := owners[id]; taken {
			t.Errorf("%q and %q share %s", name, other, id)
		}
		if strings.Contains(id, "/") {
			t.Errorf("%q has the directory %s", name, id)
		}
		owners[id] = name
	}
}

func TestLocate(t *testing.T) {
	home := Home("/state")
	repo := home.Repo("/src/app/.git")
	for _, test := range []struct {
		path    string
		task    Task
		inState bool
	}{
		{path: "/src/app"},
		{path: "/state/repository"},
		{path: repo.Tasks(), inState: true},
		{path: repo.Passes() + "/x", inState: true},
		{path: repo.Task("a/b").Work() + "/src", task: repo.Task("a/b"), inState: true},
	} {
		task, inState := home.Locate(test.path)
		if task != test.task || inState != test.inState {
			t.Errorf("%s: got %q, %t", test.path, task, inState)
		}
	}
}

func TestARemovalKnowsItsTask(t *testing.T) {
	removal := NewRemoval("fix-login", time.UnixMilli(1700000000000))
	if removal.Ref() != "refs/taskr/removed/1700000000000-fix-login" {
		t.Error(removal.Ref())
	}
	if !removal.IsOf("fix-login") || removal.IsOf("login") {
		t.Errorf("%s is taken for another task's", removal)
	}
}
