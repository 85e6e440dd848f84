// Command taskr runs tasks and their gates in fresh worktrees, under one kernel confinement.
package main

import (
	"os"
	"runtime/debug"

	"github.com/taskr-dev/taskr/cmd/internal/cli"
)

func main() {
	debug.SetGCPercent(400) // most commands end before a collection would pay off
	os.Exit(cli.Run(os.Args[1:], cli.Process{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Environ: os.Environ()}))
}
