package filetree

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func TestCopyIsTheSameAndSharesNothing(t *testing.T) {
	dir := t.TempDir()
	defer sh(t, dir, "chmod -R u+w .")
	sh(t, dir, `
		mkdir -p from/a/locked from/a/empty from/left-out outside; cd from/a
		seq 100000 >large; : >nothing; echo x >locked/file; ln large twin; mkfifo pipe
		ln -s ../../outside link; ln -s nowhere dangling
		chmod 751 large; chmod 444 locked/file; touch -h -d 2001-01-01 large link locked; chmod 555 locked`)
	copier := Copier{Frozen: time.Now()}
	if err := copier.Copy(filepath.Join(dir, "from"), filepath.Join(dir, "to"), []string{"a"}); err != nil {
		t.Fatal(err)
	}
	const describe = `find a -printf '%p %y %m %T@ %l\n' | sort; find a -type f | sort | xargs cksum`
	if want, got := sh(t, dir, "cd from; "+describe), sh(t, dir, "cd to; "+describe); got != want {
		t.Errorf("the copy is:\n%s\nwant:\n%s", got, want)
	}
	sh(t, dir, `test ! -e to/left-out; echo changed >to/a/large; cmp from/a/large to/a/twin`)
}

func TestCopyNoticesAForgedTime(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, "mkdir -p from/a; touch from/a/file")
	copier := Copier{Frozen: time.Now()}
	sh(t, dir, "sleep 0.02; touch -d 2001-01-01 from/a/file")
	if err := copier.Copy(filepath.Join(dir, "from"), filepath.Join(dir, "to"), []string{"a"}); !errors.Is(err, ErrChanged) {
		t.Error(err)
	}
}

func TestMentionsAndTheirMove(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, `
		mkdir a b; echo "#!$PWD/python" >a/script; chmod 555 a/script; touch -d 2001-01-01 a/script
		echo other >a/plain; printf '\0%s' "$PWD" | tee a/code.pyc >b/program`)
	found, err := FindMentions(dir, []string{"a"})
	if err != nil || found.Binary != "" || !slices.Equal(found.Texts, []string{"a/script"}) {
		t.Fatal(found, err)
	}
	if found, err := FindMentions(dir, []string{"a", "b"}); err != nil || found.Binary != "b/program" {
		t.Error(found, err)
	}

	script := filepath.Join(dir, "a/script")
	if err := (Move{From: dir, To: "/new"}).Rewrite(script); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(script)
	if text := sh(t, dir, "cat a/script"); err != nil || text != "#!/new/python\n" || info.Mode() != 0o555 || info.ModTime().Year() > 2001 {
		t.Error(text, info, err)
	}
}
