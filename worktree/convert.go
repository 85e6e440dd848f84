package worktree

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/dirfd"
	"github.com/taskr-dev/taskr/worktree/internal/eol"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
)

// maxRuleFileSize is the size above which git skips a file of rules.
const maxRuleFileSize = 100 << 20

// A conversion says how a file on disk differs from its blob. As in git, to
// smudge is to go from the blob to the file, and to clean is to go back.
type conversion struct {
	// text means that the blob has LF line endings, whatever the file has.
	text bool
	// auto limits text to content that does not look binary, as text=auto does.
	auto bool
	// crlf means that text is checked out with CRLF line endings.
	crlf bool
	// lfs means that the blob is an LFS pointer.
	lfs bool
	// unsupported is an attribute that taskr does not apply, such as "filter=crypt".
	unsupported string
}

// readText returns a small file below top. As for git, a file of rules that is
// missing, unreadable, too large or no regular file counts as empty.
func readText(top dirfd.Dir, path string) string {
	data, err := top.ReadFile(path, maxRuleFileSize)
	if err != nil {
		return ""
	}
	return string(data)
}

// blobText is readText for an entry of a tree.
func (d *Dir) blobText(entry gitsafe.Entry) string {
	if !entry.Mode.IsFile() {
		return ""
	}
	data, err := d.Store.Blob(entry.Hash)
	if err != nil {
		return ""
	}
	return string(data)
}

// newAttributes combines the repository's rules with the .gitattributes files that read returns.
func (d *Dir) newAttributes(read pattern.ReadFunc) *pattern.Attributes {
	return pattern.NewAttributes(d.settings.GlobalAttributes, d.settings.InfoAttributes, read)
}

// attributesInTree takes the .gitattributes files from a tree instead of the disk.
func (d *Dir) attributesInTree(tree gitsafe.Hash) *pattern.Attributes {
	return d.newAttributes(func(path string) string {
		entry, err := d.Store.Lookup(tree, path)
		if err != nil {
			return ""
		}
		return d.blobText(entry)
	})
}

// conversionOf returns the conversion for the file at path.
func (d *Dir) conversionOf(path string, rules *pattern.Attributes) conversion {
	attributes := rules.Of(path)
	filter := attributes["filter"]
	hasFilter := d.settings.Filters[filter] // Git ignores a filter that has no command.
	encoding := attributes["working-tree-encoding"]
	hasEncoding := encoding != "" && encoding != pattern.Unset
	switch {
	case hasFilter && filter == "lfs":
		return conversion{lfs: true}
	case hasFilter:
		return conversion{unsupported: "filter=" + filter}
	case attributes["ident"] == pattern.Set:
		return conversion{unsupported: "ident"}
	case hasEncoding && !strings.EqualFold(encoding, "utf-8"):
		return conversion{unsupported: "working-tree-encoding=" + encoding}
	}
	return d.lineEndings(attributes)
}

// lineEndings follows the rules for text and eol in gitattributes(5).
func (d *Dir) lineEndings(attributes map[string]string) conversion {
	text := cmp.Or(attributes["text"], attributes["crlf"]) // crlf is the older name.
	ending := attributes["eol"]
	hasEnding := ending == "lf" || ending == "crlf"

	var c conversion
	switch {
	case text == pattern.Unset:
		return conversion{}
	case text == "auto":
		c = conversion{text: true, auto: true}
	case text == pattern.Set, text == "input", hasEnding:
		c = conversion{text: true}
	case d.settings.AutoCRLF != "false":
		c = conversion{text: true, auto: true}
	}
	switch {
	case hasEnding:
		c.crlf = ending == "crlf"
	case text == "input":
		c.crlf = false
	case d.settings.AutoCRLF == "false":
		c.crlf = d.settings.EOL == "crlf"
	default:
		c.crlf = d.settings.AutoCRLF == "true"
	}
	return c
}

// smudge writes a blob as it belongs on disk at path.
func (d *Dir) smudge(w io.Writer, path string, blob gitsafe.Hash, c conversion) error {
	switch {
	case c.unsupported != "":
		d.notice(c.unsupported, fmt.Sprintf("files with %s (such as %s) keep their stored content: taskr runs no filter", c.unsupported, path))
	case c.lfs:
		return d.smudgeLFS(w, path, blob)
	case c.text && c.crlf:
		var stats eol.Stats
		if err := d.Store.CopyBlob(&stats, blob); err != nil {
			return err
		}
		plainText := stats.CRLF == 0 && !stats.Binary()
		if plainText || !c.auto {
			w = &eol.ToCRLF{To: w}
		}
	}
	return d.Store.CopyBlob(w, blob)
}

// clean returns the blob that git would store for a file's content. It stores nothing.
func (d *Dir) clean(raw source, file diskFile) (source, error) {
	c := file.conversion
	if c.lfs {
		return cleanLFS(raw)
	}
	if !c.text {
		return raw, nil
	}
	var stats eol.Stats
	if err := raw.copyTo(&stats); err != nil {
		return source{}, err
	}
	if stats.CRLF == 0 {
		return raw, nil
	}
	if c.auto {
		// A file that was committed with CRLF keeps it.
		if stats.Binary() || d.isTextWithCRLF(file.oldBlob) {
			return raw, nil
		}
	}
	return source{
		size: raw.size - stats.CRLF,
		open: func() io.Reader { return &eol.ToLF{From: raw.open()} },
	}, nil
}

// isTextWithCRLF is false for a zero hash, and for a blob that cannot be read.
func (d *Dir) isTextWithCRLF(blob gitsafe.Hash) bool {
	if blob.IsZero() {
		return false
	}
	var stats eol.Stats
	if err := d.Store.CopyBlob(&stats, blob); err != nil {
		return false
	}
	return stats.CRLF > 0 && !stats.Binary()
}

// unsupportedChangeError refuses a change to a file whose conversion taskr cannot make.
func unsupportedChangeError(path string, c conversion) error {
	return &Error{
		Problem: fmt.Sprintf("%s has changed, and it has the attribute %s, which taskr does not apply", path, c.unsupported),
		Remedy:  "in a task, undo the change to that file; in your checkout, `git add` it first",
	}
}

// CheckFilters refuses commits that change a file whose filter taskr does not
// run, since git in the sandbox stored it unfiltered. It passes over merges,
// root commits, and commits that the store cannot read.
func (d *Dir) CheckFilters(commits []gitsafe.Hash) error {
	if len(d.settings.Filters) == 0 {
		return nil
	}
	for _, hash := range commits {
		commit, err := d.Store.Commit(hash)
		if err != nil || len(commit.Parents) != 1 {
			continue
		}
		parent, err := d.Store.Commit(commit.Parents[0])
		if err != nil {
			return fmt.Errorf("read the parent of %s: %w", hash, err)
		}
		changes, err := d.Store.Diff(parent.Tree, commit.Tree)
		if err != nil {
			return fmt.Errorf("list the changes of %s: %w", hash, err)
		}
		rules := d.attributesInTree(parent.Tree)
		for _, change := range changes {
			c := d.conversionOf(change.Path, rules)
			if c.unsupported != "" && change.To.Mode.IsFile() {
				return unsupportedChangeError(change.Path, c)
			}
		}
	}
	return nil
}
