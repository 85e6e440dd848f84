package gitsafe

import (
	"strconv"
	"strings"
)

// JoinPaths lists paths on one line, for a message. A path with a comma, a space or
// any character that does not print is quoted, so no name can hide or pass for another.
func JoinPaths(paths []string) string {
	items := make([]string, len(paths))
	for i, path := range paths {
		items[i] = strconv.Quote(path)
		if items[i] == `"`+path+`"` && !strings.ContainsAny(path, ", ") {
			items[i] = path
		}
	}
	return strings.Join(items, ", ")
}
