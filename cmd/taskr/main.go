//go:build linux && (amd64 || arm64)

// Command taskr runs coding agents and their checks in a sandbox, and lands only what passed.
package main

import (
	"os"
	"runtime/debug"

	"github.com/taskr-dev/taskr/cmd/internal/cli"
)

// gcPercent makes Go collect garbage less often than by default: most commands
// end before a collection would pay off.
const gcPercent = 400

func main() {
	debug.SetGCPercent(gcPercent)
	program, _ := os.Executable() // without it, agents have whichever taskr is on PATH
	os.Exit(cli.Run(cli.Process{
		Args:    os.Args[1:],
		Environ: os.Environ(),
		Program: program,
		Stdin:   os.Stdin,
		Stdout:  os.Stdout,
		Stderr:  os.Stderr,
	}))
}
