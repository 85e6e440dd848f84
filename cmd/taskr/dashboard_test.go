package main

import (
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

const ctrlQ = "\x11"

// newFleetRepo has an agent that does what its prompt's first word says.
func newFleetRepo(t *testing.T) *gittest.Repo {
	r := newRepo(t, "full")
	r.Write("taskr.toml", `
		agent = 'mine'
		agents.mine = { run = 'sh agent', resume = 'sh agent', interactive = 'sh chat' }
		gates.test.run = 'if [ -e bad ]; then echo "bad is here"; false; fi'`)
	r.Write("agent", `
		read -r verb rest
		case $verb in
		add) echo "$rest" >"$rest"; echo "Added $rest." ;;
		ask) echo draft >schema; echo "Shall I drop the old column?" ;;
		yes) echo dropped >schema; touch .envrc; echo "Dropped it." ;;
		work) echo "Still at it."; sleep 1000 ;;
		*) touch bad; echo "Tried." ;;
		esac`)
	r.Write("chat", `while printf '> ' && read -r line && [ "$line" != bye ]; do echo "you said $line"; echo "$line" >>chat.txt; done`)
	r.Commit()
	r.Sh("taskr trust")
	t.Cleanup(func() { r.Sh("taskr stop --all") })
	return r
}

func TestGoldenDashboard(t *testing.T) {
	t.Parallel()
	r := newFleetRepo(t)
	s := openScreen(r, 80, 20, "exec taskr ui")
	s.expectGolden("No tasks yet", "empty")

	for _, step := range []struct{ keys, then string }{
		{"nadd notes\r", "add-notes +review"},
		{"nask about schema\r", "ask-about-schema +question"},
		{"nbreak things\r", "break-things +failed"},
		{"nwork long\r", "work-long +agent #1"},
		{"ihello\r", "you said hello"},
	} {
		s.press(step.keys)
		s.expect(step.then)
	}
	s.expect(`\A> hello`)
	s.press("world\r")
	s.expect("you said world")
	s.press(ctrlQ)
	s.expectGolden("hello +idle", "five")
	if !strings.Contains(s.received(), "\x1b]9;taskr: you are needed by ask-about-schema (question)") {
		t.Error("there was no notification of the question")
	}

	s.press("j")
	s.expectGolden("bad is here", "failing-gate")
	s.press("/question\r")
	s.expectGolden("> ask-about-schema", "question")
	s.press("\x1b")
	s.expect("work-long")
	s.press("syes do\r")
	s.expect("ask-about-schema +approve")
	s.press("2")
	s.expectGolden(`\+dropped`, "diff")
	s.press("m")
	s.expectGolden("y: approve", "merge")
	r.Sh("test ! -e schema")
	s.press("y")
	s.expectGolden("landed on main", "merged")
	r.Want("dropped", "cat schema")

	s.press("?")
	s.expectGolden("Keys", "help")
	s.press("qq")
	<-s.ended
	r.Want("2", "taskr list | grep -c ' running '")
}

func TestDashboardTidiesUp(t *testing.T) {
	t.Parallel()
	r := newFleetRepo(t)
	r.Sh("taskr start t -d -p work; touch later")
	r.Commit()
	s := openScreen(r, 160, 20, "NO_COLOR=1 exec taskr ui")
	s.expect("t +running +agent #1")
	s.press("u")
	s.expect("in use by another taskr")
	s.press("\rx")
	s.expect("t +interrupted")
	s.press("u")
	s.expect("t +unchecked")
	r.Sh("git cat-file -e taskr/t:later")
	s.press("g")
	s.expect("passed +test")
	s.press("Dn")
	s.press("D")
	s.expect("y: remove")
	s.press("y")
	s.expect("No tasks yet")
	if strings.Contains(s.received(), "\x1b[32m") {
		t.Error("there was colour in spite of NO_COLOR")
	}
}
