// Package perm gives new files the permissions that core.sharedRepository asks for.
package perm

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Sharing is a value of core.sharedRepository. The zero value leaves permissions to the umask.
type Sharing struct {
	bits fs.FileMode
	// isExact means that the bits replace what the umask left. Otherwise they add to it.
	isExact bool
}

// Parse reads a value as git does.
func Parse(value string) Sharing {
	group := Sharing{bits: 0o660}
	everybody := Sharing{bits: 0o664}
	switch strings.ToLower(value) {
	case "group", "true", "yes", "on":
		return group
	case "all", "world", "everybody":
		return everybody
	}
	mode, err := strconv.ParseUint(value, 8, 32)
	switch {
	case err != nil || mode == 0:
		return Sharing{}
	case mode == 1:
		return group
	case mode == 2:
		return everybody
	}
	return Sharing{bits: fs.FileMode(mode)&0o666 | 0o600, isExact: true}
}

// IsShared reports whether permissions are more than a matter of the umask.
func (s Sharing) IsShared() bool { return s.bits != 0 }

// apply returns the mode that git would give to a file or directory that has mode.
func (s Sharing) apply(mode fs.FileMode) fs.FileMode {
	bits := s.bits
	if mode&0o200 == 0 {
		bits &^= 0o222
	}
	if mode&0o100 != 0 {
		bits |= (bits & 0o444) >> 2 // whoever may read may execute
	}
	if s.isExact {
		mode &^= fs.ModePerm
	}
	mode |= bits
	if mode.IsDir() && mode&0o060 != 0 {
		mode |= fs.ModeSetgid
	}
	return mode
}

// Adjust sets the permissions of a file or directory, unless it has them.
func (s Sharing) Adjust(path string) error {
	if !s.IsShared() {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	wanted := s.apply(info.Mode())
	if wanted == info.Mode() {
		return nil
	}
	return os.Chmod(path, wanted)
}

// MkdirAll is [os.MkdirAll], and adjusts each directory that it creates.
func (s Sharing) MkdirAll(dir string) error {
	if !s.IsShared() {
		return os.MkdirAll(dir, 0o777)
	}
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	if err := s.MkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil { // unlike Mkdir, it allows for another process
		return err
	}
	return s.Adjust(dir)
}

// CreateIn calls create, which puts something into dir. If a file is missing or
// in the way, it makes dir and calls create again: git may be running, and
// removes directories that are empty, even one that was made a moment ago.
func (s Sharing) CreateIn(dir string, create func() error) error {
	const attempts = 100
	err := create()
	for range attempts {
		if !mayBeGitsDoing(err) {
			break
		}
		if err := s.MkdirAll(dir); err != nil && !mayBeGitsDoing(err) {
			return err
		}
		err = create()
	}
	return err
}

func mayBeGitsDoing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist)
}

// CreateTemp is [os.CreateTemp] for a file that is to stay. It has mode, less the umask, and is adjusted.
func (s Sharing) CreateTemp(dir, prefix string, mode fs.FileMode) (*os.File, error) {
	for {
		path := filepath.Join(dir, prefix+strconv.FormatUint(rand.Uint64(), 10))
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if err := s.Adjust(path); err != nil {
			file.Close()
			os.Remove(path)
			return nil, err
		}
		return file, nil
	}
}
