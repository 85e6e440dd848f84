package worktree

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/worktree/internal/dirfd"
	"github.com/taskr-dev/taskr/worktree/internal/pattern"
	"github.com/taskr-dev/taskr/worktree/internal/statcache"
)

// This file turns one file on disk into a blob, and one blob into a file.

const maxCopyBuffer = 128 << 10

// A source is content that can be read more than once, without being held in memory.
type source struct {
	size int64
	open func() io.Reader
	// lfsID is set if the content is a pointer that clean made for that LFS object.
	lfsID string
}

func textSource(text string) source {
	return source{
		size: int64(len(text)),
		open: func() io.Reader { return strings.NewReader(text) },
	}
}

func (s source) copyTo(w io.Writer) error {
	buffer := make([]byte, min(s.size+1, maxCopyBuffer))
	_, err := io.CopyBuffer(w, s.open(), buffer)
	return err
}

// blobHash returns the name that the content has as a blob.
func (s source) blobHash() (gitsafe.Hash, error) {
	sum := gitsafe.NewBlobHash(s.size)
	if err := s.copyTo(sum); err != nil {
		return gitsafe.Hash{}, err
	}
	return gitsafe.Hash(sum.Sum(nil)), nil
}

// A diskFile is a file or link on disk, with all that decides which blob it gives.
type diskFile struct {
	path string
	mode gitsafe.Mode
	// oldBlob is the blob that it had before, if any.
	oldBlob    gitsafe.Hash
	conversion conversion
}

func (d *Dir) newDiskFile(path string, mode gitsafe.Mode, oldBlob gitsafe.Hash, rules *pattern.Attributes) diskFile {
	file := diskFile{path: path, mode: mode, oldBlob: oldBlob}
	if mode != gitsafe.Symlink {
		file.conversion = d.conversionOf(path, rules)
	}
	return file
}

// An openFile is a diskFile that is ready to be read.
type openFile struct {
	// raw is a file's bytes before any conversion, or a link's target.
	raw   source
	stamp gitsafe.Stamp
	// osFile is nil for a link.
	osFile *os.File
}

func (f openFile) close() {
	if f.osFile != nil {
		f.osFile.Close()
	}
}

func (f diskFile) open(top dirfd.Dir) (openFile, error) {
	if f.mode == gitsafe.Symlink {
		return openLink(top, f.path)
	}
	osFile, stat, err := top.OpenFile(f.path)
	if err != nil {
		return openFile{}, err
	}
	size := stat.Size
	raw := source{
		size: size,
		open: func() io.Reader { return io.NewSectionReader(osFile, 0, size) },
	}
	return openFile{raw: raw, stamp: statcache.StampOf(&stat), osFile: osFile}, nil
}

func openLink(top dirfd.Dir, path string) (openFile, error) {
	parent, err := top.OpenParent(path)
	if err != nil {
		return openFile{}, err
	}
	defer parent.Close()
	name := filepath.Base(path)
	stat, err := parent.Lstat(name)
	if err != nil {
		return openFile{}, err
	}
	target, err := parent.Readlink(name)
	if err != nil {
		return openFile{}, err
	}
	return openFile{raw: textSource(target), stamp: statcache.StampOf(&stat)}, nil
}

// hashFile returns the name of a file's blob. It stores nothing.
func (d *Dir) hashFile(top dirfd.Dir, file diskFile) (gitsafe.Hash, error) {
	opened, err := file.open(top)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	defer opened.close()
	blob, err := d.clean(opened.raw, file)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	return blob.blobHash()
}

// isUnchanged reports whether a file can be read and still gives its old blob.
func (d *Dir) isUnchanged(top dirfd.Dir, file diskFile) bool {
	hash, err := d.hashFile(top, file)
	return err == nil && hash == file.oldBlob
}

// storeBlob stores the blob for a file's raw content, and returns its name.
func (d *Dir) storeBlob(raw source, file diskFile) (gitsafe.Hash, error) {
	blob, err := d.clean(raw, file)
	if err != nil {
		return gitsafe.Hash{}, err
	}
	if blob.lfsID != "" {
		if err := d.storeLFSObject(blob.lfsID, raw); err != nil {
			return gitsafe.Hash{}, fmt.Errorf("store its LFS object: %w", err)
		}
	}
	hash, err := blob.blobHash()
	if err != nil {
		return gitsafe.Hash{}, err
	}
	if hash == file.oldBlob {
		return hash, nil
	}
	if file.conversion.unsupported != "" {
		return gitsafe.Hash{}, unsupportedChangeError(file.path, file.conversion)
	}
	return d.Store.WriteBlob(blob.open(), blob.size)
}

// A treeFile is a file or link of a tree, with all that decides what it is on disk.
type treeFile struct {
	path       string
	entry      gitsafe.Entry
	conversion conversion
}

// create writes a file or link under a name that must be free in dir. If the
// content cannot be written whole, nothing of it is left.
func (d *Dir) create(dir dirfd.Dir, name string, file treeFile) (gitsafe.Stamp, error) {
	if file.entry.Mode == gitsafe.Symlink {
		return d.createLink(dir, name, file.entry.Hash)
	}
	permissions := fs.FileMode(0o666)
	if file.entry.Mode == gitsafe.Executable {
		permissions = 0o777
	}
	out, err := dir.Create(name, permissions)
	if err != nil {
		return gitsafe.Stamp{}, err
	}
	stamp, err := d.fillAndClose(out, file)
	if err != nil {
		_ = dir.Unlink(name)
		return gitsafe.Stamp{}, err
	}
	return stamp, nil
}

func (d *Dir) fillAndClose(out dirfd.File, file treeFile) (gitsafe.Stamp, error) {
	if err := d.smudge(out, file.path, file.entry.Hash, file.conversion); err != nil {
		out.Close()
		return gitsafe.Stamp{}, err
	}
	stat, err := out.Stat()
	if err != nil {
		out.Close()
		return gitsafe.Stamp{}, err
	}
	return statcache.StampOf(&stat), out.Close()
}

func (d *Dir) createLink(dir dirfd.Dir, name string, blob gitsafe.Hash) (gitsafe.Stamp, error) {
	target, err := d.Store.Blob(blob)
	if err != nil {
		return gitsafe.Stamp{}, err
	}
	if err := dir.Symlink(string(target), name); err != nil {
		return gitsafe.Stamp{}, err
	}
	return stampAt(dir, name)
}

func stampAt(dir dirfd.Dir, name string) (gitsafe.Stamp, error) {
	stat, err := dir.Lstat(name)
	if err != nil {
		return gitsafe.Stamp{}, err
	}
	return statcache.StampOf(&stat), nil
}
