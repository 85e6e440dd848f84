package gitsafe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// CheckBranchName applies the rules of git check-ref-format --branch.
func CheckBranchName(name string) error {
	if !validRef(name) || name == "HEAD" || name == "@" || name[0] == '-' {
		return &RepoError{fmt.Sprintf("%q is not a valid branch name", name), "use letters, digits, and - _ . / between them"}
	}
	return nil
}

func validRef(name string) bool {
	forbidden := func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r) }
	if strings.ContainsFunc(name, forbidden) || strings.Contains(name, "..") || strings.Contains(name, "@{") || strings.HasSuffix(name, ".") {
		return false
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") || len(part) > unix.NAME_MAX-len(".lock") {
			return false
		}
	}
	return true
}

// Branch returns the full name of the branch checked out, or "" if HEAD is detached.
func (r *Repo) Branch() string {
	if name, ok := strings.CutPrefix(readLine(r.GitDir+"/HEAD"), "ref: "); ok {
		return name
	}
	return ""
}

// Ref returns what HEAD or a full ref name points to, or zero if it does not exist.
func (r *Repo) Ref(name string) (Hash, error) {
	const maxIndirections = 5
	for range maxIndirections {
		if !validRef(name) {
			return Hash{}, nil
		}
		dir := r.CommonDir
		if !strings.HasPrefix(name, "refs/") {
			dir = r.GitDir
		}
		// Loose before packed: git pack-refs writes in the other order.
		data, err := os.ReadFile(dir + "/" + name)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EISDIR) || errors.Is(err, unix.ENOTDIR) {
			refs, err := r.packedRefs(name)
			return refs[name], err
		} else if err != nil {
			return Hash{}, err
		}
		target, symbolic := strings.CutPrefix(string(data), "ref: ")
		if h, ok := parseHash(target[:min(len(target), 40)]); ok && !symbolic {
			return h, nil
		} else if !symbolic {
			break
		}
		name = strings.TrimSpace(target)
	}
	return Hash{}, fmt.Errorf("ref %s is damaged; `git reflog` may have its last value", name)
}

func (r *Repo) packedRefs(prefix string) (map[string]Hash, error) {
	data, err := os.ReadFile(r.CommonDir + "/packed-refs")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return parsePackedRefs(string(data), prefix)
}

func parsePackedRefs(text, prefix string) (map[string]Hash, error) {
	refs := map[string]Hash{}
	for line := range strings.Lines(text) {
		if line[0] == '#' || line[0] == '^' {
			continue
		}
		digits, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if name != "" && !strings.HasPrefix(name, prefix) {
			continue
		}
		h, ok := parseHash(digits)
		if !ok || name == "" {
			return nil, fmt.Errorf("packed-refs is damaged at %.80q", line)
		}
		refs[name] = h
	}
	return refs, nil
}

// Refs returns the refs below a prefix that ends in a slash. Damaged ones are left out.
func (r *Repo) Refs(prefix string) (map[string]Hash, error) {
	loose := map[string]Hash{}
	_ = filepath.WalkDir(r.CommonDir+"/"+prefix, func(file string, entry fs.DirEntry, err error) error {
		if name := strings.TrimPrefix(file, r.CommonDir+"/"); err == nil && !entry.IsDir() {
			if h, _ := r.Ref(name); !h.IsZero() {
				loose[name] = h
			}
		}
		return nil
	})
	refs, err := r.packedRefs(prefix)
	if err != nil {
		return nil, err
	}
	for name, h := range loose {
		refs[name] = h
	}
	return refs, nil
}

// CheckFree reports a ref that stands in the way of creating name.
func (r *Repo) CheckFree(name string) error {
	taken := func(other string) error {
		problem := "branch " + strings.TrimPrefix(other, "refs/heads/") + " exists"
		if other != name {
			problem += ", and git cannot have " + strings.TrimPrefix(name, "refs/heads/") + " beside it"
		}
		return &ConflictError{Problem: problem, Remedy: "choose another name"}
	}
	for at := name; strings.Count(at, "/") > 1; at = path.Dir(at) {
		if h, err := r.Ref(at); err != nil {
			return err
		} else if !h.IsZero() {
			return taken(at)
		}
	}
	below, err := r.Refs(name + "/")
	for other := range below {
		return taken(other)
	}
	return err
}

// Upstream returns the full name of the ref that a branch follows, if any.
func (r *Repo) Upstream(branch string) string {
	section := "branch." + strings.TrimPrefix(branch, "refs/heads/")
	remote, merge := r.config.Values[section+".remote"], r.config.Values[section+".merge"]
	if remote == "." || merge == "" {
		return merge
	}
	return "refs/remotes/" + remote + "/" + strings.TrimPrefix(merge, "refs/heads/")
}
