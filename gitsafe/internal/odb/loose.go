package odb

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"
)

var (
	errReadOnly    = errors.New("the store is read-only")
	errSizeChanged = errors.New("its size changed while it was read")
)

// loosePath is where an object lies in dir if it is not packed.
func loosePath(dir string, id plumbing.Hash) string {
	name := id.String()
	return filepath.Join(dir, name[:2], name[2:])
}

// openLoose reads the header of a loose object, such as "blob 12\x00".
func openLoose(file io.Reader, z *inflater) (stream, error) {
	inflated, err := z.fromFile(file)
	if err != nil {
		return stream{}, err
	}
	content := bufio.NewReaderSize(inflated, maxHeaderSize)
	header, err := content.ReadSlice(0)
	if err != nil {
		return stream{}, err
	}
	typeName, digits, _ := strings.Cut(string(header[:len(header)-1]), " ")
	kind, err := plumbing.ParseObjectType(typeName)
	if err != nil {
		return stream{}, err
	}
	size, err := strconv.ParseUint(digits, 10, 62)
	if err != nil {
		return stream{}, err
	}
	return stream{kind: kind, size: int64(size), content: content}, nil
}

// looseWithPrefix returns the loose objects in dir whose names start with prefix.
func looseWithPrefix(dir, prefix string) []plumbing.Hash {
	var found []plumbing.Hash
	for _, subdir := range listDir(dir) {
		if !strings.HasPrefix(subdir.Name(), prefix[:min(len(prefix), 2)]) {
			continue
		}
		for _, file := range listDir(filepath.Join(dir, subdir.Name())) {
			name := subdir.Name() + file.Name()
			if plumbing.IsHash(name) && strings.HasPrefix(name, prefix) {
				found = append(found, plumbing.NewHash(name))
			}
		}
	}
	return found
}

// HasLoose reports whether the directory that db writes to has an object as a loose file.
func (db *DB) HasLoose(id plumbing.Hash) bool {
	if db.writeDir == "" {
		return false
	}
	_, err := os.Lstat(loosePath(db.writeDir, id))
	return err == nil
}

// Write stores a loose object whose content, of exactly size bytes, fill
// writes. The object appears whole or not at all.
func (db *DB) Write(kind plumbing.ObjectType, size int64, fill func(io.Writer) error) (plumbing.Hash, error) {
	if db.writeDir == "" {
		return plumbing.ZeroHash, errReadOnly
	}
	hasher := plumbing.NewHasher(kind, size)
	writeObject := func(w io.Writer) error {
		if _, err := w.Write(objectHeader(kind, size)); err != nil {
			return err
		}
		return fillExactly(io.MultiWriter(w, hasher), size, fill)
	}
	temp, err := db.writeTemp(db.writeDir, "tmp_obj_", func(file io.Writer) error {
		return deflate(file, writeObject)
	})
	if err != nil {
		return plumbing.ZeroHash, fmt.Errorf("store a %s: %w", kind, err)
	}
	defer os.Remove(temp)
	id := hasher.Sum()
	if err := db.link(temp, loosePath(db.writeDir, id)); err != nil {
		return plumbing.ZeroHash, fmt.Errorf("store %s %s: %w", kind, id, err)
	}
	return id, nil
}

// WriteFrom is [DB.Write] for content that comes from a reader.
func (db *DB) WriteFrom(kind plumbing.ObjectType, size int64, content io.Reader) (plumbing.Hash, error) {
	return db.Write(kind, size, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

// CopyFrom stores one of source's objects as a loose file. If source wrote the
// object itself, on the same file system, a hard link does it.
func (db *DB) CopyFrom(source *DB, id plumbing.Hash) error {
	if db.writeDir == "" {
		return errReadOnly
	}
	// A link would keep its group, where a shared directory gives new files its own.
	if source.HasLoose(id) && !db.sharing.IsShared() {
		err := db.link(loosePath(source.writeDir, id), loosePath(db.writeDir, id))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EXDEV) {
			return fmt.Errorf("copy object %s: %w", id, err)
		}
	}
	// `git gc --prune=now` deletes an unfinished object, which then has to be written again.
	return db.sharing.CreateIn(db.writeDir, func() error { return db.writeCopy(source, id) })
}

func (db *DB) writeCopy(source *DB, id plumbing.Hash) error {
	r, err := source.NewReader(plumbing.AnyObject, id)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = db.WriteFrom(r.Type(), r.Size(), r)
	return err
}

// fillExactly calls fill, and fails unless it writes exactly size bytes.
func fillExactly(w io.Writer, size int64, fill func(io.Writer) error) error {
	limited := &limitedWriter{w: w, room: size}
	if err := fill(limited); err != nil {
		return err
	}
	if limited.room != 0 {
		return errSizeChanged
	}
	return nil
}

type limitedWriter struct {
	w    io.Writer
	room int64
}

func (l *limitedWriter) Write(data []byte) (int, error) {
	l.room -= int64(len(data))
	if l.room < 0 {
		return 0, errSizeChanged
	}
	return l.w.Write(data)
}

// writeTemp returns the path of a new read-only file that holds what fill writes.
func (db *DB) writeTemp(dir, prefix string, fill func(io.Writer) error) (string, error) {
	file, err := db.sharing.CreateTemp(dir, prefix, 0o444)
	if err != nil {
		return "", err
	}
	if err := fillAndClose(file, fill); err != nil {
		os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}

func fillAndClose(file *os.File, fill func(io.Writer) error) error {
	defer file.Close()
	buffered := bufio.NewWriterSize(file, 32<<10)
	if err := fill(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return file.Close()
}

// link gives a file a name in an object directory. In a repository a file that
// already has the name is left alone. In taskr's own stores it is replaced, in case it is damaged.
func (db *DB) link(from, to string) error {
	return db.sharing.CreateIn(filepath.Dir(to), func() error {
		err := os.Link(from, to)
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		if db.isRepository {
			return nil
		}
		return os.Rename(from, to)
	})
}
