// Command taskr runs tasks and their gates in fresh worktrees, under one kernel confinement.
package main

import (
	"os"
	"runtime/debug"

	"github.com/taskr-dev/taskr/cmd/internal/cli"
)

// Most commands end before a collection would pay off.
const gcPercent = 400

func main() {
	debug.SetGCPercent(gcPercent)
	os.Exit(cli.Run(os.Args[1:], cli.Process{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Environ: os.Environ()}))
}
