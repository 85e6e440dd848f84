package githook

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// git tells a hook nothing of the command that runs it, so this file reads that from /proc.

// Amending reports whether the git that runs the hook is a `git commit --amend`.
func Amending() bool {
	args, found := callerArgs("commit")
	return found && amends(args)
}

func amends(args []string) bool {
	line := parseCommandLine(args, "mFCct", "--message", "--file", "--author", "--date", "--trailer", "--template")
	amend := false
	for _, option := range line.options {
		// git takes any abbreviation that is not ambiguous.
		switch {
		case strings.HasPrefix(option, "--am"):
			amend = true
		case strings.HasPrefix(option, "--no-am"):
			amend = false
		}
	}
	return amend
}

// callerArgs returns what follows the subcommand in the nearest git among taskr's
// ancestors, if that is the wanted one. For an alias, git starts a second git.
func callerArgs(subcommand string) (args []string, found bool) {
	for pid := os.Getppid(); pid > 0; pid = parentOf(pid) {
		words := strings.Split(strings.TrimSuffix(readProc(pid, "cmdline"), "\x00"), "\x00")
		if filepath.Base(words[0]) != "git" {
			continue
		}
		words = withoutGlobalOptions(words[1:])
		if len(words) == 0 || words[0] != subcommand {
			return nil, false
		}
		return words[1:], true
	}
	return nil, false
}

// parentOf returns 0 for the first process, and for one that has gone.
func parentOf(pid int) int {
	_, rest, _ := strings.Cut(readProc(pid, "status"), "\nPPid:\t")
	digits, _, _ := strings.Cut(rest, "\n")
	parent, err := strconv.Atoi(digits)
	if err != nil {
		return 0
	}
	return parent
}

// readProc returns nothing for a process that has gone or is hidden.
func readProc(pid int, name string) string {
	data, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), name))
	if err != nil {
		return ""
	}
	return string(data)
}

func withoutGlobalOptions(words []string) []string {
	withValue := []string{"-c", "-C", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"}
	for len(words) > 1 && strings.HasPrefix(words[0], "-") {
		if slices.Contains(withValue, words[0]) {
			words = words[1:]
		}
		words = words[1:]
	}
	return words
}

// commandLine holds the arguments of a git command, without the options' values.
type commandLine struct{ options, operands []string }

func (l commandLine) has(options ...string) bool {
	return slices.ContainsFunc(l.options, func(option string) bool { return slices.Contains(options, option) })
}

// parseCommandLine splits clusters such as -am. It needs to know which options take a value.
func parseCommandLine(args []string, shortWithValue string, longWithValue ...string) commandLine {
	var line commandLine
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case arg == "--":
			line.operands = append(line.operands, args[i+1:]...)
			return line
		case strings.HasPrefix(arg, "--"):
			line.options = append(line.options, arg)
			if slices.Contains(longWithValue, arg) {
				i++
			}
		case strings.HasPrefix(arg, "-"):
			letters := arg[1:]
			if end := strings.IndexAny(letters, shortWithValue); end >= 0 {
				if end == len(letters)-1 {
					i++
				}
				letters = letters[:end+1]
			}
			for _, letter := range letters {
				line.options = append(line.options, "-"+string(letter))
			}
		default:
			line.operands = append(line.operands, arg)
		}
	}
	return line
}
