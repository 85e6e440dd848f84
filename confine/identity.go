package confine

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Identity returns two digests. The first covers the grants and the values of
// the granted variables. The second covers the inode, size and times of the
// toolchains' executables, and of the further programs that are named.
//
// Callers store the digests, so the text that is hashed must never change.
func (p *Policy) Identity(programs ...string) (policy, toolchain string) {
	return p.grantsDigest(), p.toolchainDigest(programs)
}

func (p *Policy) grantsDigest() string {
	hash := sha256.New()
	for _, g := range p.grants {
		fmt.Fprintf(hash, "%s %q\n", g.Kind, g.Value)
	}
	for _, variable := range p.env.list() {
		name, _, _ := strings.Cut(variable, "=")
		if !slices.Contains(terminalVariables, name) {
			fmt.Fprintf(hash, "%q\n", variable)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func (p *Policy) toolchainDigest(programs []string) string {
	files := slices.Clone(p.toolFiles)
	for _, name := range programs {
		for _, dir := range p.pathDirs {
			files = append(files, filepath.Join(dir, name))
		}
		if filepath.IsAbs(name) && p.mayRead(name) {
			files = append(files, name)
		}
	}
	hash := sha256.New()
	for _, file := range files {
		var stat unix.Stat_t
		if err := unix.Stat(file, &stat); err != nil {
			continue
		}
		isDir := stat.Mode&unix.S_IFMT == unix.S_IFDIR
		if isDir && filepath.Base(file) == "shims" {
			continue // pyenv touches it in every new shell
		}
		fmt.Fprintln(hash, file, stat.Ino, stat.Size, stat.Mtim, stat.Ctim)
	}
	return hex.EncodeToString(hash.Sum(nil))
}
