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
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/taskr-dev/taskr/cmd/internal/cli"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "reference":
		return os.WriteFile(args[1], []byte(reference(cli.Command())), 0o644)
	case len(args) == 2 && args[0] == "package":
		return writePackageFiles(cli.Command(), args[1])
	default:
		return errors.New("usage: manual reference FILE | package DIR")
	}
}

// reference returns the help of every command as one Markdown page.
func reference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString("# Commands\n\n")
	page.WriteString("<!-- Written by `go generate`, from the help text. -->\n\n")
	fmt.Fprintf(&page, "%s\n\n", root.Long)
	page.WriteString("Every command takes:\n\n")
	fmt.Fprintf(&page, "```text\n%s```\n", root.PersistentFlags().FlagUsages())
	for _, cmd := range root.Commands() {
		writeSection(&page, cmd)
	}
	return page.String()
}

// writeSection adds a command to the page, and then its subcommands.
func writeSection(page *strings.Builder, cmd *cobra.Command) {
	fmt.Fprintf(page, "\n## %s\n\n%s.\n", cmd.CommandPath(), cmd.Short)
	if cmd.Long != "" {
		fmt.Fprintf(page, "\n%s\n", cmd.Long)
	}
	fmt.Fprintf(page, "\n```text\n%s\n%s", cmd.UseLine(), cmd.NonInheritedFlags().FlagUsages())
	if cmd.Example != "" {
		fmt.Fprintf(page, "\n%s\n", cmd.Example)
	}
	page.WriteString("```\n")
	for _, subcommand := range cmd.Commands() {
		writeSection(page, subcommand)
	}
}

// writePackageFiles fills dir with the man pages and shell completions that a package installs.
func writePackageFiles(root *cobra.Command, dir string) error {
	const withDescriptions = true

	manDir := filepath.Join(dir, "man")
	if err := os.MkdirAll(manDir, 0o755); err != nil {
		return fmt.Errorf("make the directory for the man pages: %w", err)
	}
	header := &doc.GenManHeader{Section: "1", Source: "taskr", Manual: "taskr manual"}
	if err := doc.GenManTree(root, header, manDir); err != nil {
		return fmt.Errorf("write the man pages: %w", err)
	}
	if err := root.GenBashCompletionFileV2(filepath.Join(dir, "taskr.bash"), withDescriptions); err != nil {
		return fmt.Errorf("write the completion for bash: %w", err)
	}
	if err := root.GenZshCompletionFile(filepath.Join(dir, "taskr.zsh")); err != nil {
		return fmt.Errorf("write the completion for zsh: %w", err)
	}
	if err := root.GenFishCompletionFile(filepath.Join(dir, "taskr.fish"), withDescriptions); err != nil {
		return fmt.Errorf("write the completion for fish: %w", err)
	}
	return nil
}
