// Package cgroup has the kernel limit the memory and the processes of confined runs, through cgroup v2.
//
//	taskr.slice or taskr-UID   all runs of one user; it holds the total
//	  taskr-ID.scope           the [Tree] of one taskr process
//	    helpers                taskr's own processes, which no limit of a run may stop
//	    run-N                  one [Run]
//
// Where systemd manages the user's processes, it makes the upper two and delegates the scope.
// Elsewhere they are made directly, in the highest cgroup that the user may write to.
package cgroup

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Mount is where the hierarchy must be.
const Mount = "/sys/fs/cgroup"

// The controllers.
const (
	memory = "memory"
	pids   = "pids"
)

// Limits are in bytes, and in processes and threads. Zero is no limit.
type Limits struct{ Memory, Processes, TotalMemory int64 }

func (l Limits) controllers() []string {
	var needed []string
	if l.Memory > 0 || l.TotalMemory > 0 {
		needed = append(needed, memory)
	}
	if l.Processes > 0 {
		needed = append(needed, pids)
	}
	return needed
}

// Error says why limits cannot be enforced.
type Error struct{ Cause, Remedy string }

func (e *Error) Error() string { return e.Cause }

// A group is the directory of a cgroup.
type group string

func (g group) child(name string) group { return group(filepath.Join(string(g), name)) }
func (g group) parent() group           { return group(filepath.Dir(string(g))) }
func (g group) file(name string) string { return filepath.Join(string(g), name) }

// groupOf returns the cgroup of a process, which may be "self".
func groupOf(process string) (group, error) {
	lines, err := os.ReadFile(filepath.Join("/proc", process, "cgroup"))
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(lines)) {
		path, isUnified := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "0::")
		if isUnified && !strings.HasPrefix(path, "/..") {
			return group(Mount).child(path), nil
		}
	}
	return "", errors.New("its cgroup lies outside " + Mount)
}

func (g group) children() []group {
	var children []group
	entries, _ := os.ReadDir(string(g)) // a cgroup that has gone has none
	for _, entry := range entries {
		if entry.IsDir() {
			children = append(children, g.child(entry.Name()))
		}
	}
	return children
}

// words returns nothing for a file that the cgroup lacks.
func (g group) words(name string) []string {
	text, err := os.ReadFile(g.file(name))
	if err != nil {
		return nil
	}
	return strings.Fields(string(text))
}

// number returns what a file holds: [noLimit] for "max", and zero if it cannot be read.
func (g group) number(name string) int64 {
	text := strings.Join(g.words(name), "")
	if text == "max" {
		return noLimit
	}
	value, _ := strconv.ParseInt(text, 10, 64) // zero is the answer for anything else
	return value
}

const noLimit = math.MaxInt64

// counters reads a file whose lines have a name and a number each.
func (g group) counters(name string) map[string]int64 {
	counters := map[string]int64{}
	for pair := range slices.Chunk(g.words(name), 2) {
		if value, err := strconv.ParseInt(pair[len(pair)-1], 10, 64); err == nil {
			counters[pair[0]] = value
		}
	}
	return counters
}

func (g group) write(name, value string) error {
	file, err := os.OpenFile(g.file(name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(value)
	return err
}

// set writes a number, and reads it back.
func (g group) set(name string, value int64) error {
	text := strconv.FormatInt(value, 10)
	if value == noLimit {
		text = "max"
	}
	if err := g.write(name, text); err != nil {
		return err
	}
	if held := strings.Join(g.words(name), " "); held != text {
		return fmt.Errorf("%s holds %q, where %s was written", g.file(name), held, text)
	}
	return nil
}

// wholePages rounds a size down as the kernel does.
func wholePages(bytes int64) int64 { return bytes - bytes%int64(os.Getpagesize()) }

func (g group) adopt(pid int) error { return g.write("cgroup.procs", strconv.Itoa(pid)) }

// lacks returns the first of the controllers that the cgroup has not been given, or "".
func (g group) lacks(controllers []string) string {
	given := g.words("cgroup.controllers")
	for _, controller := range controllers {
		if !slices.Contains(given, controller) {
			return controller
		}
	}
	return ""
}

// handDown gives the cgroup's children those of the two controllers that it has.
func (g group) handDown() error {
	given := g.words("cgroup.controllers")
	handed := g.words("cgroup.subtree_control")
	var additions []string
	for _, controller := range []string{memory, pids} {
		if slices.Contains(given, controller) && !slices.Contains(handed, controller) {
			additions = append(additions, "+"+controller)
		}
	}
	if len(additions) == 0 {
		return nil
	}
	return g.write("cgroup.subtree_control", strings.Join(additions, " "))
}

// heldMemory is what the kernel cannot take back from the cgroup without killing.
func (g group) heldMemory() int64 {
	stat := g.counters("memory.stat")
	return stat["anon"] + stat["shmem"]
}

// destroy kills all in the cgroup, and removes it with those below it.
func (g group) destroy() {
	if err := g.remove(); err == nil {
		return
	}
	_ = g.write("cgroup.kill", "1") // if that fails, so does the removal
	eventually(func() bool { return g.remove() == nil })
}

func (g group) remove() error {
	for _, child := range g.children() {
		_ = child.remove() // one that stays keeps its parent
	}
	if err := os.Remove(string(g)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// patience bounds each wait for the kernel or for systemd.
const patience = 25 * time.Second

// eventually reports whether a condition came true in time.
func eventually(holds func() bool) bool {
	start := time.Now()
	for !holds() {
		if time.Since(start) > patience {
			return false
		}
		time.Sleep(time.Millisecond + time.Since(start)/10)
	}
	return true
}
