// Package leftout says what a sandbox lacks of the user's surroundings, where that
// bears on a failure: a variable, a directory of PATH, an ignored file, a directory
// beside the checkout, Docker, a server on the host.
//
// It goes by a command and its output, which are not to be trusted. So it opens
// no file, and its notes are for the user alone: they tell what exists on the host.
package leftout

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// maxNotes keeps the notes shorter than the output that they explain.
const maxNotes = 5

// Failure is a command that failed in a sandbox, and what was around it.
type Failure struct {
	Command []string
	// Dir is the command's directory, relative to the checkout.
	Dir    string
	Output string

	// Checkout is the user's directory. Copy is the one in which the command ran,
	// and CopyInside the name under which it saw that.
	Checkout, Copy, CopyInside string
	// Ignores reports whether git ignores a path of the checkout.
	Ignores func(path string) bool

	// UserEnv is the user's environment.
	UserEnv map[string]string
	// HasVariable, FindsProgram and MayRead say what the sandbox has.
	HasVariable  func(name string) bool
	FindsProgram func(name string) bool
	MayRead      func(path string) bool
	// LinksSiblings says that granted paths up to two levels above the checkout are found by their relative names.
	LinksSiblings bool
}

// Notes returns a sentence, with the remedy, for each thing that may be the cause.
func (f Failure) Notes() []string {
	complaints := f.complaints()
	var notes []string
	for _, note := range slices.Concat(f.programNotes(complaints), f.pathNotes(complaints), f.variableNotes(), f.serverNotes(), f.filterNotes()) {
		if len(notes) < maxNotes && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}

// complaints returns the lines of the output which say that something is missing.
func (f Failure) complaints() string {
	complaint := regexp.MustCompile(`(?i)no such file|not found|ENOENT|EACCES|permission denied|does not exist|doesn't exist|missing|` +
		`no matching files|(cannot|can't|could not|couldn't|failed to|unable to) (open|access|find|read|load|resolve|stat|cd|update|locate)`)
	var lines strings.Builder
	for line := range strings.Lines(f.Output) {
		if complaint.MatchString(line) {
			lines.WriteString(line)
		}
	}
	return lines.String()
}

// words returns the distinct things in a text that could be names or paths.
func words(text string) []string {
	const maxWords = 500
	var found []string
	for _, word := range regexp.MustCompile(`[\w./@+~-]+`).FindAllString(text, 20*maxWords) {
		word = strings.TrimRight(word, ".")
		if word != "" && len(found) < maxWords && !slices.Contains(found, word) {
			found = append(found, word)
		}
	}
	return found
}

// script returns the command as one text, without a shell that only serves to run it.
func (f Failure) script() string {
	if len(f.Command) >= 3 && f.Command[0] == "sh" && f.Command[1] == "-c" {
		return f.Command[2]
	}
	return strings.Join(f.Command, " ")
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// filterNotes goes by what shells, make and test runners say of a program that SIGSYS has ended.
func (f Failure) filterNotes() []string {
	killed := regexp.MustCompile(`(?i)bad system call|\bSIGSYS\b[^)]`)
	if killed.MatchString(f.Output) {
		return []string{"the sandbox kills a program that makes a 32-bit system call. Use a 64-bit build of it"}
	}
	return nil
}

func (f Failure) serverNotes() []string {
	docker := regexp.MustCompile(`(?i)docker\.sock|podman\.sock|docker daemon|docker (environment|host|api)|rootless docker|DockerException|container runtime`)
	if docker.MatchString(f.Output) {
		return []string{"Docker is out of reach, since it would lead out of the sandbox. Run the server under [services], " +
			"or start its container yourself and forward the port: taskr allow --network localhost:PORT"}
	}
	address := regexp.MustCompile(`(?:localhost|127\.0\.0\.1|::1\]?)"?\)?(?::|,? port )(\d{2,5})\b`)
	for line := range strings.Lines(f.Output) {
		if !strings.Contains(strings.ToLower(line), "refused") && !strings.Contains(line, "Failed to connect") {
			continue
		}
		if match := address.FindStringSubmatch(line); match != nil {
			return []string{"servers on your localhost are out of reach. If port " + match[1] + " is one of yours: taskr allow --network localhost:" + match[1]}
		}
	}
	return nil
}
