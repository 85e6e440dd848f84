// Command manual writes the command reference, or the man pages and completions for a release.
//
//	manual reference FILE
//	manual package DIR
package main

//go:generate go run . reference ../../../docs/commands.md

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/taskr-dev/taskr/cmd/internal/cli"
)

func main() {
	err := errors.New("usage: manual reference FILE | package DIR")
	switch {
	case len(os.Args) != 3:
	case os.Args[1] == "reference":
		err = os.WriteFile(os.Args[2], []byte(reference(cli.Command())), 0o644)
	case os.Args[1] == "package":
		err = pack(cli.Command(), os.Args[2])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func reference(root *cobra.Command) string {
	var b strings.Builder
	fmt.Fprintf(&b, "# Commands\n\n<!-- Written by `go generate`, from the help text. -->\n\n%s\n\nEvery command takes:\n\n```text\n%s```\n",
		root.Long, root.PersistentFlags().FlagUsages())
	for _, c := range root.Commands() {
		describe(&b, c)
	}
	return b.String()
}

func describe(b *strings.Builder, c *cobra.Command) {
	fmt.Fprintf(b, "\n## %s\n\n%s.\n", c.CommandPath(), c.Short)
	if c.Long != "" {
		fmt.Fprintf(b, "\n%s\n", c.Long)
	}
	fmt.Fprintf(b, "\n```text\n%s\n%s", c.UseLine(), c.NonInheritedFlags().FlagUsages())
	if c.Example != "" {
		fmt.Fprintf(b, "\n%s\n", c.Example)
	}
	b.WriteString("```\n")
	for _, below := range c.Commands() {
		describe(b, below)
	}
}

func pack(root *cobra.Command, dir string) error {
	if err := os.MkdirAll(dir+"/man", 0o755); err != nil {
		return err
	}
	return errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "taskr", Manual: "taskr manual"}, dir+"/man"),
		root.GenBashCompletionFileV2(dir+"/taskr.bash", true),
		root.GenZshCompletionFile(dir+"/taskr.zsh"),
		root.GenFishCompletionFile(dir+"/taskr.fish", true),
	)
}
