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
	policy, err := confine.NewPolicy(confine.Request{Isolation: confine.Isolation(os.Args[1]), Environ: []string{"PATH=/usr/bin:/bin"}})
	if err != nil {
		log.Fatal(err)
	}
	box, err := policy.Sandbox(confine.Layout{Dir: os.Args[2], Home: os.Args[2], State: os.Args[2]})
	if err != nil {
		log.Fatal(err)
	}
	result, err := box.Run(context.Background(), confine.Command{Args: os.Args[3:], Stdout: os.Stdout, Stderr: os.Stdout})
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(result.ExitCode)
}
