package stage

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
)

// A procStat is what /proc/PID/stat says of a process. It is zero for one that has gone.
type procStat struct {
	parent int
	// stopped means stopped by a signal, and not by a debugger.
	stopped bool
}

// parseStat reads a line "PID (NAME) STATE PARENT ...", in which NAME may hold any character.
func parseStat(line []byte) procStat {
	afterName := line[bytes.LastIndexByte(line, ')')+1:]
	fields := bytes.Fields(afterName)
	if len(fields) < 2 {
		return procStat{}
	}
	parent, err := strconv.Atoi(string(fields[1]))
	if err != nil {
		return procStat{}
	}
	return procStat{parent: parent, stopped: string(fields[0]) == "T"}
}

func statOf(pid int) procStat {
	line, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "stat"))
	if err != nil {
		return procStat{}
	}
	return parseStat(line)
}

// Parent returns the parent of a process or thread, or 0 if that is unknown.
func Parent(pid int) int { return statOf(pid).parent }

// childrenByParent lists every process under its parent's id. It misses those
// that begin meanwhile, so callers look again.
func childrenByParent() map[int][]int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc") // a part is better than none
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent := Parent(pid)
			children[parent] = append(children[parent], pid)
		}
	}
	return children
}
