package sandboxgit

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gitsafe"
)

// Format is a way to show a difference.
type Format int

// The formats.
const (
	// Patch is one that git apply takes.
	Patch Format = iota
	// Stat lists the files, each by its whole name.
	Stat
	// Names lists nothing but their names, both of them for a rename.
	Names
	// Numbers has the lines added and removed in each file, as git's --numstat.
	Numbers
)

func (f Format) options() []string {
	switch f {
	case Stat:
		return []string{"--stat=10000", "--stat-graph-width=30"}
	case Numbers:
		return []string{"--numstat"}
	case Names:
		return []string{"--name-only", "--no-renames"}
	}
	return []string{"--patch", "--binary"}
}

// binaryFormats are the endings of the only files that git may take for binary.
// Every other is shown as text: a shell runs a script that has a zero byte in it.
const binaryFormats = `png jpg jpeg gif webp avif ico icns bmp tif tiff psd pdf woff woff2 ttf otf eot
	mp3 mp4 m4a mov webm ogg wav flac zip gz tgz xz bz2 zst 7z tar jar whl wasm class pyc so a o dll exe
	sqlite db parquet npy npz docx xlsx pptx`

// Difference is that between two trees.
type Difference struct {
	From, To gitsafe.Hash
	Format   Format
	// Paths, if there are any, are the pathspecs that it is limited to, from the trees' root.
	Paths []string
}

// Diff writes a difference. Nothing in its trees, or in the user's settings, can keep a change from being shown.
func (g *Git) Diff(ctx context.Context, store *gitsafe.Store, d Difference, w io.Writer) error {
	if d.From == d.To {
		return nil
	}
	s, err := g.openNew(store, gitsafe.Private{})
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.writeDiffAttributes(); err != nil {
		return fmt.Errorf("tell git which files are text: %w", err)
	}
	args := append([]string{"diff-tree", "-r", "--find-renames", "--ignore-submodules=none"}, d.Format.options()...)
	args = append(args, d.From.String(), d.To.String(), "--")
	_, err = s.run(ctx, confine.Command{Stdout: w}, append(args, d.Paths...)...)
	return err
}

func (s *session) writeDiffAttributes() error {
	var text strings.Builder
	text.WriteString("* diff\n")
	for ending := range strings.FieldsSeq(binaryFormats) {
		fmt.Fprintf(&text, "*.%s !diff\n*.%s !diff\n", ending, strings.ToUpper(ending))
	}
	path := filepath.Join(s.dir, ".git", "info", "attributes")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text.String()), 0o600)
}
