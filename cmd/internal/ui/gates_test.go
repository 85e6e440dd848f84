package ui

import (
	"testing"

	"github.com/taskr-dev/taskr/gate"
)

func TestGateNote(t *testing.T) {
	tests := []struct {
		result gate.Result
		want   string
	}{
		{gate.Result{Status: gate.Passed, Cached: true}, ""},
		{gate.Result{Status: gate.Passed, Reason: "no clean pass of this tree"}, "ran because a clean run was required"},
		{gate.Result{Status: gate.Passed, Reason: "changed: a\x1b.go, lint"}, `ran because this changed: a\x1b.go, lint`},
		{gate.Result{Status: gate.Running, Reason: "it is never cached"}, "because it is never cached"},
		{gate.Result{Status: gate.Failed, Reason: "first run here", OnBase: gate.Passed}, "passes on the base"},
		{gate.Result{Status: gate.Passed, Flaky: true, Rewrote: true}, "flaky: it passed on a retry; it changed tracked files, which were put back"},
	}
	for _, test := range tests {
		if got := gateNote(test.result); got != test.want {
			t.Errorf("%+v: got %q, want %q", test.result, got, test.want)
		}
	}
}
