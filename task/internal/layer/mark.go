package layer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// A Mark says what a task's worktree or a gate checkout has to do with a layer. The zero Mark says nothing.
type Mark struct {
	// Layer names the one that it goes on using, for its files or its caches.
	Layer string `json:"layer,omitempty"`
	// IsOverlay is set if its own directories hold only what differs from that layer.
	IsOverlay bool `json:"overlay,omitempty"`
	// HasFixedPaths is set if its commands see it where those of every layer saw theirs.
	HasFixedPaths bool `json:"fixed_paths,omitempty"`
}

// ReadMark returns a sandbox's mark.
func ReadMark(places statedir.Sandbox) (Mark, error) {
	var mark Mark
	data, err := os.ReadFile(places.LayerMark())
	if errors.Is(err, fs.ErrNotExist) {
		return mark, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &mark)
	}
	if err != nil {
		return Mark{}, fmt.Errorf("read %s: %w", places.LayerMark(), err)
	}
	return mark, nil
}

// Write gives a sandbox the mark.
func (m Mark) Write(places statedir.Sandbox) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(places.Meta(), 0o700); err != nil {
		return fmt.Errorf("write %s: %w", places.LayerMark(), err)
	}
	return statedir.WriteFile(places.LayerMark(), data, 0o600)
}

// MarkOfCopies is the mark of a sandbox that gets copies of the layer's output.
func (l *Layer) MarkOfCopies() Mark {
	if l.BuiltAt != "" {
		return Mark{} // the copies are complete, with the caches, and have their own paths
	}
	return Mark{Layer: l.Dir.Name(), HasFixedPaths: true}
}
