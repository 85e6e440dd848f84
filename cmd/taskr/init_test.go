package main

import (
	"strings"
	"testing"
)

func TestInitOffersToRunTheGates(t *testing.T) {
	r := newRepo(t, "full")
	r.Write("Makefile", "test:\n\t@echo gate-ran; false\n")
	r.Commit()
	c := newConsole(r)

	c.press("taskr init; echo status=$?\n")
	c.expect(`Run the gates once\?`)
	c.press("\n")
	if shown := c.expect(`status=0`); strings.Contains(shown, "gate-ran") {
		t.Errorf("the gate ran without a yes:\n%s", shown)
	}

	c.press("rm taskr.toml; taskr init; echo status=$?\n")
	c.expect(`Run the gates once\?`)
	c.press("y\n")
	c.expect(`(?s)gate-ran.*status=1`)
}
