package gitsafe

import "testing"

func TestJoinPaths(t *testing.T) {
	got := JoinPaths([]string{"plain/é.go", "a\nb", "c\rd", "\x1b[2K", "e, f", `"g"`, "\u202eh", "\xff"})
	const want = `plain/é.go, "a\nb", "c\rd", "\x1b[2K", "e, f", "\"g\"", "\u202eh", "\xff"`
	if got != want {
		t.Errorf("got %s", got)
	}
}
