package gitsafe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// RefUpdate moves a ref, if it is still at From. A zero From creates the ref,
// and a zero To deletes it.
type RefUpdate struct {
	Name     string
	From, To Hash
	Reason   string
	// Store, if set, holds objects that To needs. From and Known are commits
	// that the repository has whole.
	Store *Store
	Known []Hash
}

// UpdateRef writes the objects first, and then locks, compares, syncs, logs and renames.
func (r *Repo) UpdateRef(u RefUpdate) error {
	if !validRef(u.Name) || !strings.HasPrefix(u.Name, "refs/") {
		return &RepoError{fmt.Sprintf("%q is not a valid ref name", u.Name), "see `git help check-ref-format`"}
	}
	if u.From.IsZero() && !u.To.IsZero() {
		if err := r.CheckFree(u.Name); err != nil {
			return err
		}
	}
	if u.Store == nil {
		return r.move(u)
	}
	secure, err := u.Store.publish(u.To, append(slices.Clone(u.Known), u.From))
	if err == nil {
		err = r.move(u)
	}
	if err != nil {
		return err
	}
	return secure()
}

func (r *Repo) move(u RefUpdate) error {
	file := r.CommonDir + "/" + u.Name
	defer r.pruneDirs(u)
	l, err := r.lock(file)
	if err != nil {
		return err
	}
	defer l.release()
	if current, err := r.Ref(u.Name); err != nil {
		return err
	} else if current != u.From {
		return &ConflictError{Problem: u.Name + " has moved meanwhile", Remedy: "run the command again", Moved: true}
	}
	if u.To.IsZero() {
		return r.deleteRef(u.Name)
	}
	if _, err := l.WriteString(u.To.String() + "\n"); err != nil {
		return err
	}
	if err := errors.Join(l.Sync(), r.log(r.CommonDir+"/logs/"+u.Name, u)); err != nil {
		return err
	}
	if r.Branch() == u.Name {
		_ = r.log(r.GitDir+"/logs/HEAD", u)
	}
	_ = unix.Rmdir(file) // left by refs that were below this name
	return l.commit()
}

func (r *Repo) log(name string, u RefUpdate) error {
	_ = unix.Rmdir(name)
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%s %s %s\t%s\n", u.From, u.To, r.signature("committer"), strings.Join(strings.Fields(u.Reason), " "))
	return errors.Join(err, file.Close())
}

// deleteRef holds packed-refs' lock throughout, so that git pack-refs cannot bring the ref back.
func (r *Repo) deleteRef(name string) error {
	packed, err := r.lock(r.CommonDir + "/packed-refs")
	if err != nil {
		return err
	}
	defer packed.release()
	data, _ := os.ReadFile(packed.target)
	var rest strings.Builder
	dropping := false
	for line := range strings.Lines(string(data)) {
		if dropping = strings.HasSuffix(line, " "+name+"\n") || dropping && line[0] == '^'; !dropping {
			rest.WriteString(line)
		}
	}
	if rest.Len() != len(data) {
		draft, err := r.tryLock(packed.target + ".taskr")
		if err != nil {
			return err
		}
		defer draft.release()
		if _, err := draft.WriteString(rest.String()); err != nil {
			return err
		}
		if err := draft.Sync(); err != nil {
			return err
		}
		if err := os.Rename(draft.target+".lock", packed.target); err != nil {
			return err
		}
	}
	os.Remove(r.CommonDir + "/logs/" + name)
	if err := os.Remove(r.CommonDir + "/" + name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (r *Repo) pruneDirs(u RefUpdate) {
	for dir := filepath.Dir(u.Name); u.To.IsZero() && strings.Count(dir, "/") > 1; dir = filepath.Dir(dir) {
		_ = unix.Rmdir(r.CommonDir + "/" + dir)
		_ = unix.Rmdir(r.CommonDir + "/logs/" + dir)
	}
}
