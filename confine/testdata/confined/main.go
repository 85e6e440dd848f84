// Command confined runs a command in a sandbox and links nothing else, for the benchmark.
//
//	confined ISOLATION DIR CMD...
package main

import (
	"context"
	"log"
	"os"

	"github.com/taskr-dev/taskr/confine"
)

func main() {
	isolation := confine.Isolation(os.Args[1])
	dir := os.Args[2]
	command := confine.Command{Args: os.Args[3:], Stdout: os.Stdout, Stderr: os.Stdout}

	policy, err := confine.NewPolicy(confine.Request{Isolation: isolation, Environ: []string{"PATH=/usr/bin:/bin"}})
	if err != nil {
		log.Fatal(err)
	}
	sandbox, err := policy.Sandbox(confine.Layout{Dir: dir, Home: dir, State: dir})
	if err != nil {
		log.Fatal(err)
	}
	result, err := sandbox.Run(context.Background(), command)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(result.ExitCode)
}
