package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/confine"
)

// Where there can be no sandbox, taskr still builds, and says where it can run.
func TestOtherSystemsGetAdvice(t *testing.T) {
	r := newRepo(t, "full")
	for _, platform := range []string{"darwin/arm64", "windows/amd64", "linux/386"} {
		system, arch, _ := strings.Cut(platform, "/")
		list := exec.Command("go", "list", "-buildvcs=false", "-f", "{{.GoFiles}} {{.Imports}}", ".")
		list.Env = append(list.Environ(), "GOOS="+system, "GOARCH="+arch)
		output, err := list.CombinedOutput()
		if want := "[unsupported.go] [fmt os runtime]\n"; err != nil || string(output) != want {
			t.Errorf("%s builds %s, want %s: %v", platform, output, want, err)
		}
	}
	r.Must(goStatic(".", "build", "-o", r.At("other").Dir, "unsupported.go"))
	if got := r.Sh("./other 2>&1 || echo $?"); !strings.HasSuffix(got, "\n125") || !strings.Contains(got, "WSL 2") {
		t.Errorf("got %s", got)
	}
}

func TestDebInstallsTheProfileWhereAppArmorKnowsIt(t *testing.T) {
	r := newRepo(t, "full")
	scripts, err := filepath.Abs(filepath.Join(moduleRoot, ".ci", "deb"))
	r.Must(err)
	installed := r.Sh(`
		export DPKG_ROOT=$PWD
		mkdir -p usr/share/taskr etc/apparmor.d/abi
		cp "$1/apparmor-profile" usr/share/taskr
		"$1/postinst" configure; test ! -e etc/apparmor.d/usr.bin.taskr
		touch etc/apparmor.d/abi/4.0
		"$1/postinst" configure
		"$1/postrm" upgrade; cat etc/apparmor.d/usr.bin.taskr
		"$1/postrm" remove; test ! -e etc/apparmor.d/usr.bin.taskr`, scripts)
	// Its name differs from that of a profile which the user installs for another copy.
	want := strings.Replace(confine.AppArmorProfile("/usr/bin/taskr"), "profile taskr", "profile usr.bin.taskr", 1)
	if installed != strings.TrimSpace(want) {
		t.Errorf("got %s, want %s", installed, want)
	}
}
