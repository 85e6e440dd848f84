package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// maxFileSize is the limit for a file of settings or instructions.
const maxFileSize = 32 << 20

// An ownSetup is how the user has set up one agent for use without taskr. Every
// file is found through it, so that [Host.Files] knows what must be protected.
type ownSetup struct {
	host Host
	// variables are the user's, with those that the agent's own files set.
	variables map[string]variable

	// consulted are all the paths that count, whether or not they exist.
	consulted []string
	// settingsFiles are those that settings were read from.
	settingsFiles []string
	inherited     []inheritance
	leftBehind    []Omission
	// err is the first fault. Reading goes on after it.
	err error
}

// A variable is a value with its source, for people.
type variable struct{ value, source string }

func newOwnSetup(host Host) *ownSetup {
	own := &ownSetup{host: host, variables: map[string]variable{}}
	for name, value := range host.Env {
		own.variables[name] = variable{value: value, source: "$" + name}
	}
	return own
}

func (o *ownSetup) getenv(name string) string { return o.variables[name].value }

// firstSet returns the first of some variables that is not empty.
func (o *ownSetup) firstSet(names ...string) (v variable, found bool) {
	for _, name := range names {
		if o.getenv(name) != "" {
			return o.variables[name], true
		}
	}
	return variable{}, false
}

// setVariables takes over the variables that a file sets.
func (o *ownSetup) setVariables(path string, table document) {
	for name := range table {
		o.variables[name] = variable{value: table.text(name), source: name + " in " + path}
	}
}

// unset returns those of a file's variables that the user's environment lacks.
func (o *ownSetup) unset(table document) document {
	return table.without(slices.DeleteFunc(table.keys(), func(name string) bool {
		_, isSet := o.host.Env[name]
		return !isSet
	})...)
}

// consult notes a path that is read later, if at all. It returns the path.
func (o *ownSetup) consult(path string) string {
	if filepath.IsAbs(path) {
		o.consulted = append(o.consulted, path)
	}
	return path
}

// resolve returns the path that a file in dir means by a name.
func (o *ownSetup) resolve(dir, name string) string {
	if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
		return o.host.home(rest)
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// read returns a file of the user's, or nil if there is none. A fault is not passed
// over: the file may name the gateway that the user's key is for.
func (o *ownSetup) read(path string) []byte {
	if !filepath.IsAbs(path) {
		return nil
	}
	data, err := readRegular(o.consult(path))
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil
	case err != nil:
		o.fail(fmt.Sprintf("read the agent's settings: %v", err), "mend or remove the file")
		return nil
	case o.host.isWritable(path):
		o.fail(path+" sets up the agent, and confined code may write it", "move the file, or narrow the write grant")
		return nil
	}
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}

// settings decodes a file of the user's. It returns nil if there is none.
func (o *ownSetup) settings(path string, decode format) document {
	data := o.read(path)
	if data == nil {
		return nil
	}
	d, err := decode(data)
	if err != nil {
		o.fail(fmt.Sprintf("%s is malformed: %v", path, err), "correct it, so that taskr knows where the agent's key is to go")
		return nil
	}
	o.settingsFiles = append(o.settingsFiles, path)
	return d
}

// projectSettings decodes a file in the checkout, or returns nil. Such a file never
// chooses where a key goes. It can only show that the user's own choice is not the agent's.
func (o *ownSetup) projectSettings(name string, decode format) document {
	path := filepath.Join(o.host.Checkout, name)
	if o.host.Checkout == "" || !o.host.mayFollow(path) {
		return nil
	}
	data, err := readRegular(path)
	if err != nil {
		return nil
	}
	d, err := decode(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return nil // that is for the agent to report
	}
	return d
}

func (o *ownSetup) fail(problem, remedy string) {
	if o.err == nil {
		o.err = &Error{Problem: problem, Remedy: remedy}
	}
}

// omit notes something of the user's that a task does not get.
func (o *ownSetup) omit(what, why string) {
	o.leftBehind = append(o.leftBehind, Omission{What: what, Why: why})
}

// omitKeys notes the keys of a file that a task does not get.
func (o *ownSetup) omitKeys(path string, rest document) {
	if len(rest) > 0 {
		o.omit(strings.Join(rest.keys(), ", ")+" in "+path, "a task gets only the settings for its model and instructions")
	}
}

// omitPaths notes those of some files in a directory that exist.
func (o *ownSetup) omitPaths(dir string, names ...string) {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err == nil {
			o.omit(path, "hooks, plugins and extensions do not run in a task")
		}
	}
}

// openRegular never waits for a named pipe.
func openRegular(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, fmt.Errorf("%s is no regular file: %w", path, fs.ErrNotExist)
	}
	return file, nil
}

func readRegular(path string) ([]byte, error) {
	file, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, maxFileSize>>20)
	}
	return data, err
}
