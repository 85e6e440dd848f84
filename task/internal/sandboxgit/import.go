package sandboxgit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
)

// Import brings the commit that ref names in a sandbox's git directory into the
// store, with its history down to the known commits. If that is the first of the
// known commits already, there is nothing to bring. A ref other than HEAD may
// have been deleted, and then gives the zero hash.
func (g *Git) Import(ctx context.Context, store *gitsafe.Store, gitDir, ref string, known ...gitsafe.Hash) (gitsafe.Hash, error) {
	s, err := g.openExisting(store, gitDir)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	defer s.close()
	commit, err := s.askHash(ctx, "rev-parse", "--verify", ref+"^{commit}")
	if errors.Is(err, errGit) && ref != "HEAD" {
		return gitsafe.Hash{}, nil
	}
	if err != nil || commit == known[0] {
		return commit, err
	}
	return commit, s.fetch(ctx, commit, known...)
}

// fetch has git pack a commit, and imports the pack as it is written.
func (s *session) fetch(ctx context.Context, tip gitsafe.Hash, known ...gitsafe.Hash) error {
	// The user's git may have pruned some, after a rebase.
	known = slices.DeleteFunc(slices.Clone(known), func(commit gitsafe.Hash) bool { return !s.store.Has(commit) })
	var revisions strings.Builder
	fmt.Fprintln(&revisions, tip)
	for _, commit := range known {
		fmt.Fprintf(&revisions, "^%s\n", commit)
	}

	reader, writer := io.Pipe()
	imported := make(chan error, 1)
	go func() {
		err := s.store.Import(reader, s.packLimit, tip, known...)
		reader.Close()
		imported <- err
	}()
	// With no deltas, the size of a pack's content can be bounded before it is unpacked.
	command := confine.Command{Stdin: strings.NewReader(revisions.String()), Stdout: writer, Timeout: 5 * time.Minute}
	_, packErr := s.run(ctx, command, "pack-objects", "--revs", "--stdout", "--local", "--window=0", "--no-reuse-delta", "-q")
	writer.Close()
	importErr := <-imported

	// When one end of the pipe fails, so does the other. Report the one that failed first.
	importRefused := importErr != nil && !errors.Is(importErr, io.EOF)
	switch {
	case errors.Is(importErr, gitsafe.ErrTooLarge):
		return fmt.Errorf("%w of %d bytes (limits.pack in your own settings)", importErr, s.packLimit)
	case packErr == nil, importRefused && errors.Is(packErr, errGit):
		return importErr
	}
	return packErr
}
