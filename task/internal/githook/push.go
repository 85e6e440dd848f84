package githook

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Pushed reads pre-push's input, and returns each commit that is to be checked
// once. If a hook manager has kept the input to itself, that is the fallback.
func Pushed(input io.Reader, fallback string) ([]string, error) {
	var commits []string
	add := func(commit string) {
		isDeletion := strings.Trim(commit, "0") == ""
		if !isDeletion && !slices.Contains(commits, commit) {
			commits = append(commits, commit)
		}
	}
	told := false
	lines := bufio.NewScanner(input)
	for lines.Scan() {
		// Local ref, local commit, remote ref, remote commit.
		fields := strings.Fields(lines.Text())
		if len(fields) != 4 {
			continue
		}
		told = true
		if !strings.HasPrefix(fields[2], "refs/notes/") {
			add(fields[1])
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("read what git is about to push: %w", err)
	}
	if !told {
		add(fallback)
	}
	return commits, nil
}
