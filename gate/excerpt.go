package gate

import (
	"fmt"
	"os"
	"strings"

	"github.com/taskr-dev/taskr/gate/internal/failures"
)

// Excerpt returns what to read first of a failed gate's log, in about so many lines
// and bytes: all of a short log, or else the failing tests, followed by the log's end.
// It knows go test, pytest, jest, vitest, cargo and TAP. A log that cannot be read gives "".
func Excerpt(path string, maxLines, maxBytes int) string {
	const endLines = 5
	tail := Tail(path, int64(maxBytes))
	end := lastLines(tail, maxLines)
	file, err := os.Open(path)
	if err != nil {
		return end
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil && info.Size() == int64(len(tail)) && end == strings.TrimRight(tail, "\n") {
		return end
	}
	found := failures.Find(file)
	if len(found) == 0 {
		return end
	}
	end = lastLines(Tail(path, int64(maxBytes/4)), endLines)
	return listFailures(found, max(maxLines-endLines, 1), maxBytes-len(end)) + "[…]\n" + end
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(lines[max(len(lines)-n, 0):], "\n")
}

// listFailures shares the room among the failures. Where it is short, the first gets enough to be understood.
func listFailures(found []failures.Failure, maxLines, maxBytes int) string {
	const linesOfFirst = 8
	var text strings.Builder
	for i, failure := range found {
		left := len(found) - i
		share := max(maxLines/left, 1)
		if i == 0 {
			share = max(share, min(linesOfFirst, maxLines))
		}
		lines := failure.Lines(share)
		for len(lines) > 1 && len(strings.Join(lines, "\n")) > (maxBytes-text.Len())/min(left, 4) {
			lines = failure.Lines(len(lines) - 1)
		}
		if maxLines <= 0 || text.Len()+len(lines[0]) > maxBytes {
			fmt.Fprintf(&text, "[and %d more]\n", left)
			break
		}
		text.WriteString(strings.Join(lines, "\n") + "\n")
		maxLines -= len(lines)
	}
	return text.String()
}
