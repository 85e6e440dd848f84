package worktree

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/eol"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
)

// A conversion is what lies between a file on disk and its blob.
type conversion struct {
	text, guess, crlf bool
	lfs               bool
	// opaque names a conversion that taskr does not perform.
	opaque string
}

func (d *Dir) attributes(read func(path string) string) *pattern.Attributes {
	return pattern.NewAttributes(d.settings.GlobalAttributes, d.settings.InfoAttributes, read)
}

// attributesIn reads the rules from a tree instead of the disk.
func (d *Dir) attributesIn(tree gitsafe.Hash) *pattern.Attributes {
	return d.attributes(func(path string) string {
		e, _ := d.Store.Lookup(tree, path)
		return d.ruleText(e)
	})
}

func (d *Dir) ruleText(e gitsafe.Entry) string {
	if !e.Mode.IsFile() {
		return ""
	}
	data, _ := d.Store.Blob(e.Hash)
	return string(data)
}

func (d *Dir) conversionOf(attributes map[string]string) conversion {
	s := d.settings
	c := conversion{crlf: s.AutoCRLF == "true" || s.AutoCRLF == "false" && s.EOL == "crlf"}
	text, ending := cmp.Or(attributes["text"], attributes["crlf"]), attributes["eol"]
	explicit := ending == "lf" || ending == "crlf"
	switch {
	case text == pattern.Unset:
	case text == "auto":
		c.text, c.guess = true, true
	case text == pattern.Set || text == "input" || explicit:
		c.text, c.crlf = true, c.crlf && text != "input"
	case s.AutoCRLF != "false":
		c.text, c.guess = true, true
	}
	if explicit {
		c.crlf = ending == "crlf"
	}
	switch filter, encoding := attributes["filter"], attributes["working-tree-encoding"]; {
	case filter == "lfs" && s.Filters[filter]:
		return conversion{lfs: true}
	case s.Filters[filter]:
		return conversion{opaque: "filter=" + filter}
	case attributes["ident"] == pattern.Set:
		return conversion{opaque: "ident"}
	case encoding != "" && encoding != pattern.Unset && !strings.EqualFold(encoding, "utf-8"):
		return conversion{opaque: "working-tree-encoding=" + encoding}
	}
	return c
}

func (c conversion) refusal(path string) error {
	return &Error{
		path + " has changed, and it has the attribute " + c.opaque + ", which taskr does not apply",
		"in a task, undo the change to that file; in your checkout, `git add` it first",
	}
}

// smudge writes a blob as it belongs on disk.
func (d *Dir) smudge(w io.Writer, path string, blob gitsafe.Hash, c conversion) error {
	switch {
	case c.opaque != "":
		d.notice(c.opaque, "files with "+c.opaque+" (such as "+path+") keep their stored content: taskr runs no filter")
	case c.lfs:
		return d.smudgeLFS(w, path, blob)
	case c.text && c.crlf:
		var stats eol.Stats
		if err := d.Store.CopyBlob(&stats, blob); err != nil {
			return err
		}
		if !c.guess || stats.CRLF == 0 && !stats.Binary() {
			w = &eol.ToCRLF{To: w}
		}
	}
	return d.Store.CopyBlob(w, blob)
}

// A source is the content of a blob that may be read more than once.
type source struct {
	size int64
	open func() io.Reader
}

func textSource(text string) source {
	return source{int64(len(text)), func() io.Reader { return strings.NewReader(text) }}
}

// clean returns what git would store for a file whose blob was old.
func (d *Dir) clean(file *os.File, size int64, old gitsafe.Hash, c conversion, keep bool) (source, error) {
	raw := source{size, func() io.Reader { return io.NewSectionReader(file, 0, size) }}
	if c.lfs {
		return d.cleanLFS(raw, keep)
	}
	if !c.text {
		return raw, nil
	}
	var stats, stored eol.Stats
	if _, err := raw.copyTo(&stats); err != nil || stats.CRLF == 0 || c.guess && stats.Binary() {
		return raw, err
	}
	// A file that was committed with CRLF keeps it.
	if c.guess && !old.IsZero() && d.Store.CopyBlob(&stored, old) == nil && stored.CRLF > 0 && !stored.Binary() {
		return raw, nil
	}
	return source{size - stats.CRLF, func() io.Reader { return &eol.ToLF{From: raw.open()} }}, nil
}

func (s source) copyTo(w io.Writer) (int64, error) {
	return io.CopyBuffer(w, s.open(), make([]byte, min(s.size+1, 128<<10)))
}

func (s source) hash() (gitsafe.Hash, error) {
	sum := gitsafe.NewBlobHash(s.size)
	_, err := s.copyTo(sum)
	return gitsafe.Hash(sum.Sum(nil)), err
}

// CheckFilters refuses commits that change a file whose filter taskr does not
// run, since git in the sandbox stored it unfiltered.
func (d *Dir) CheckFilters(commits []gitsafe.Hash) error {
	if len(d.settings.Filters) == 0 {
		return nil
	}
	for _, h := range commits {
		c, err := d.Store.Commit(h)
		if err != nil || len(c.Parents) != 1 {
			continue
		}
		parent, err := d.Store.Commit(c.Parents[0])
		if err != nil {
			return err
		}
		changes, err := d.Store.Diff(parent.Tree, c.Tree)
		if err != nil {
			return err
		}
		rules := d.attributesIn(parent.Tree)
		for _, change := range changes {
			if c := d.conversionOf(rules.Of(change.Path)); c.opaque != "" && change.To.Mode.IsFile() {
				return c.refusal(change.Path)
			}
		}
	}
	return nil
}
