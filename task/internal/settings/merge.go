package settings

import (
	"fmt"
	"slices"
)

// Merge says how work lands, unless the command says so.
type Merge struct {
	Strategy string `toml:"strategy"`
}

func (s Source) checkMerge(m Merge) error {
	if slices.Contains([]string{"", "merge", "squash", "rebase"}, m.Strategy) {
		return nil
	}
	return s.Fault("merge.strategy", fmt.Sprintf("there is no strategy %q", m.Strategy), `write "merge", "squash" or "rebase"`)
}
