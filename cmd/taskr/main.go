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
	os.Exit(cli.Run(cli.Process{
		Args:    os.Args[1:],
		Environ: os.Environ(),
		Stdin:   os.Stdin,
		Stdout:  os.Stdout,
		Stderr:  os.Stderr,
	}))
}
