package gate

import (
	"errors"
	"strings"
	"testing"
)

func TestRefusedNameBreaksTheStatedRule(t *testing.T) {
	for _, name := range []string{"-x", ".x"} {
		refusal, found := errors.AsType[*Error](Gate{Name: name}.validate())
		if !found || !strings.Contains(refusal.Remedy, "do not begin with - or .") {
			t.Errorf("%s: got %v", name, refusal)
		}
	}
}
