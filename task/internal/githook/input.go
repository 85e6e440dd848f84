package githook

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/problem"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// readShared reads pre-push's input, and leaves it there for the hook's next
// command: without it git-lfs would upload nothing, and report no error.
// A terminal or /dev/null is not connected to git, and is not read.
func readShared(repo *gitsafe.Repo, input io.Reader) (data []byte, isConnected bool, err error) {
	file, isFile := input.(*os.File)
	if !isFile {
		data, err = io.ReadAll(input)
		return data, true, err
	}
	info, err := file.Stat()
	if err != nil || info.Mode()&fs.ModeCharDevice != 0 {
		return nil, false, err
	}
	data, err = io.ReadAll(file)
	if err != nil || len(data) == 0 {
		return nil, true, err
	}
	switch {
	case info.Mode().IsRegular():
		_, err = file.Seek(-int64(len(data)), io.SeekCurrent)
	case info.Mode()&fs.ModeNamedPipe != 0:
		err = refill(file, data)
	}
	if err != nil && usesLFS(repo) {
		return nil, true, problem.Failure("cannot leave the list of refs for git-lfs: "+err.Error(), "push fewer refs at once")
	}
	return data, true, nil
}

// refill writes to a pipe of which taskr has only the reading end, once git has closed the other.
func refill(pipe *os.File, data []byte) error {
	writer, err := os.OpenFile(fmt.Sprintf("/proc/self/fd/%d", pipe.Fd()), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer writer.Close()
	// Nobody reads until taskr has ended, so all of it must fit.
	if _, err := unix.FcntlInt(writer.Fd(), unix.F_SETPIPE_SZ, len(data)); err != nil {
		return fmt.Errorf("make room for %d bytes in a pipe: %w", len(data), err)
	}
	_, err = writer.Write(data)
	return err
}

// usesLFS is the test that taskr's pre-push script makes too.
func usesLFS(repo *gitsafe.Repo) bool {
	hasStorage := statedir.Exists(filepath.Join(repo.CommonDir, "lfs")) || repo.ConfigValue("lfs.storage") != ""
	return hasStorage && repo.Settings().Filters["lfs"]
}

var (
	// readsInput matches a command that takes its script's input, since no pipe leads to it.
	readsInput = regexp.MustCompile(`^([^|]|\|\|)*(lfs pre-push|while .*\bread\b|\$\(cat( -)?\))`)
	// getsInput matches a call of taskr that is given the input anew.
	getsInput = regexp.MustCompile(`[^|]\|[^|].*hook run|hook run.*<`)
)

// isTakenFirst reports whether the pre-push script has a command that uses up
// the input before it calls taskr. Nothing else tells that from a push of nothing.
func isTakenFirst(repo *gitsafe.Repo) bool {
	dir, _ := repo.HooksDir()
	if filepath.Base(dir) == "_" {
		dir = filepath.Dir(dir) // husky keeps only its wrappers there
	}
	text, err := os.ReadFile(filepath.Join(dir, PrePush))
	if err != nil {
		return false
	}
	taken := false
	for _, line := range commandsOf(string(text)) {
		before, _, callsTaskr := strings.Cut(line, "hook run "+PrePush)
		taken = taken || readsInput.MatchString(before)
		if callsTaskr {
			return taken && !getsInput.MatchString(line)
		}
	}
	return false
}

// commandsOf returns the lines of a script that are neither blank nor comments.
func commandsOf(script string) []string {
	var commands []string
	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			commands = append(commands, line)
		}
	}
	return commands
}
