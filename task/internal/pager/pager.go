// Package pager shows text in the user's pager. That reads what a task wrote, so it runs confined.
package pager

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/worktree"
)

// Pager is for one text.
type Pager struct {
	Settings         *config.Loader
	Keyboard, Screen *os.File
	// IsDiff lets git's pager outrank PAGER.
	IsDiff bool
}

// command returns a line for the shell, or "" if the user wants no pager.
func (p Pager) command() (command string, isChosen bool) {
	user := p.Settings.User
	command, isChosen = user.LookupEnv("TASKR_PAGER")
	if !isChosen && p.IsDiff {
		command, isChosen = user.LookupEnv("GIT_PAGER")
	}
	if !isChosen && p.IsDiff {
		command = p.Settings.Repo.ConfigValue("core.pager")
		isChosen = command != ""
	}
	if !isChosen {
		command, isChosen = user.LookupEnv("PAGER")
	}
	switch {
	case !isChosen && user.Getenv("TERM") != "dumb":
		return "less", false
	case command == "cat":
		return "", true
	}
	return strings.TrimSpace(command), isChosen
}

// Show pages what write writes. If the pager fails, the text goes straight to the screen.
func (p Pager) Show(ctx context.Context, write func(io.Writer) error) error {
	command, isChosen := p.command()
	if command == "" {
		return write(p.Screen)
	}
	policy, err := p.policy(command)
	if err != nil {
		return err
	}
	if _, err := policy.LookPath("less"); err != nil && !isChosen {
		return write(p.Screen)
	}
	dir, err := p.Settings.Dir.NewScratch()
	if err != nil {
		return write(p.Screen) // the disk may be full
	}
	defer worktree.RemoveAll(dir) //nolint:errcheck // gc takes what is left
	text, err := os.Create(filepath.Join(dir, "text"))
	if err != nil {
		return write(p.Screen)
	}
	defer text.Close()
	if err := write(text); err != nil {
		return err
	}
	size, err := text.Seek(0, io.SeekCurrent)
	if err != nil || size == 0 {
		return err
	}

	err = p.run(ctx, policy, command, text.Name())
	if err == nil || ctx.Err() != nil {
		return err
	}
	p.Settings.Events.Notice(fmt.Sprintf("the pager `%s` does not work in its sandbox: %v; TASKR_PAGER chooses another", command, err))
	_, err = io.Copy(p.Screen, io.NewSectionReader(text, 0, size))
	return err
}

// policy grants nothing but a program that the command names by its whole path.
func (p Pager) policy(command string) (*confine.Policy, error) {
	if program := strings.Fields(command)[0]; filepath.IsAbs(program) {
		if policy, err := p.Settings.NewPolicy([]confine.Grant{{Kind: "read", Value: program, Origin: "the pager"}}); err == nil {
			return policy, nil
		}
	}
	return p.Settings.NewPolicy(nil)
}

func (p Pager) run(ctx context.Context, policy *confine.Policy, command, text string) error {
	// As git does: quit if it fits on the screen, show colours, and leave the text there.
	options, isSet := p.Settings.User.LookupEnv("LESS")
	if !isSet {
		options = "FRX"
	}
	home := filepath.Join(filepath.Dir(text), "home")
	box, err := policy.Sandbox(confine.Layout{
		Dir:   home,
		Home:  home,
		State: string(p.Settings.Dir),
		Read:  []string{text},
		Env:   []string{"LESS=" + options + " -R", "LESSCHARSET=utf-8", "LV=-c"},
	})
	if err != nil {
		return err
	}
	// Like git's, the pager reads a pipe, and Ctrl-C is for it alone.
	args := []string{"sh", "-c", `trap : INT; cat "$1" | { trap : INT; eval "$2"; }`, "sh", text, command}
	result, err := box.Run(ctx, confine.Command{Args: args, Terminal: true, Stdin: p.Keyboard, Stdout: p.Screen, Stderr: p.Screen})
	const endedBySignal = 128
	if err == nil && result.ExitCode != 0 && result.ExitCode < endedBySignal {
		return fmt.Errorf("it exited with status %d", result.ExitCode)
	}
	return err
}
