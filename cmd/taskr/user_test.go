package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
	"github.com/taskr-dev/taskr/worktree"
)

// newRepo makes a user with an empty repository. Beside the repository lie
// the user's home/ and taskr's state/.
func newRepo(t testing.TB, isolation string) *gittest.Repo {
	needIsolation(t, isolation)
	root := tempDir(t)
	r := &gittest.Repo{TB: t, Dir: root, Env: environment(root, isolation)}
	r.Write("home/.gitconfig", gittest.Config)
	r.Sh("git init -q 'my répo'")
	return r.At("my répo")
}

// environment is a user's, with a private home below root. Under isolation
// landlock, creating a user namespace really fails.
func environment(root, isolation string) []string {
	env := []string{
		"PATH=" + filepath.Join(buildDir(), isolation) + ":" + os.Getenv("PATH"),
		"HOME=" + filepath.Join(root, "home"),
		"GIT_CONFIG_NOSYSTEM=1",
		"TASKR_HOME=" + filepath.Join(root, "state"),
		"TASKR_ISOLATION=" + isolation,
		denyVariable + "=userns",
		buildVariable + "=" + buildDir(),
	}
	// rustup's cargo looks for its toolchains below HOME, and the private one has none.
	rustup := cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup"))
	if _, err := os.Stat(rustup); err == nil {
		env = append(env, "RUSTUP_HOME="+rustup)
	}
	return env
}

// withFirstOnPath returns the same user, who now finds the programs in dir first.
func withFirstOnPath(r *gittest.Repo, dir string) *gittest.Repo {
	env := slices.Clone(r.Env)
	for i, variable := range env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			env[i] = "PATH=" + dir + ":" + path
		}
	}
	return &gittest.Repo{TB: r.TB, Dir: r.Dir, Env: env}
}

// tempDir is like t.TempDir, but its path is short and it removes read-only directories too.
func tempDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "taskr-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := worktree.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// workingIsolations holds those that `taskr doctor` has accepted, so that it runs once for each.
var workingIsolations sync.Map

// needIsolation skips the test where this kernel cannot give the isolation.
func needIsolation(t testing.TB, isolation string) {
	if _, works := workingIsolations.Load(isolation); works {
		return
	}
	if output, err := exec.Command(binary(), "doctor", "--isolation", isolation).CombinedOutput(); err != nil {
		gittest.Lacks(t, fmt.Sprintf("isolation %s: %s", isolation, output))
	}
	workingIsolations.Store(isolation, true)
}

func eachIsolation(t *testing.T, test func(t *testing.T, isolation string)) {
	for _, isolation := range []string{"full", "landlock"} {
		t.Run(isolation, func(t *testing.T) {
			needIsolation(t, isolation)
			test(t, isolation)
		})
	}
}

// offlineVariable is set in the run that offline starts.
const offlineVariable = "TASKR_TEST_OFFLINE"

// offline runs a top-level test again in namespaces of its own, with only a
// loopback and the right to mount. It reports whether the caller is that run.
func offline(t *testing.T) bool {
	if os.Getenv(offlineVariable) != "" {
		if err := raiseLoopback(); err != nil {
			t.Fatal("raise the loopback:", err)
		}
		return true
	}
	needIsolation(t, "full")
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	skip := flag.Lookup("test.skip").Value.String()
	cmd := exec.Command(self, "-test.run", runPatternFor(t), "-test.skip", skip, fmt.Sprint("-test.v=", testing.Verbose()))
	cmd.Env = append(os.Environ(), offlineVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN},
	}
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	if err != nil {
		t.Fatal(err)
	}
	return false
}

// runPatternFor narrows -run to one top-level test, and keeps its choice of subtests.
func runPatternFor(t *testing.T) string {
	own := "^" + t.Name() + "$"
	alternative := regexp.MustCompile(`([^|(]|\([^)]*\))+`)
	var narrowed []string
	for _, pattern := range alternative.FindAllString(flag.Lookup("test.run").Value.String(), -1) {
		top, subtests, _ := strings.Cut(pattern, "/")
		if matches, err := regexp.MatchString(top, t.Name()); err == nil && matches {
			narrowed = append(narrowed, own+"/"+subtests)
		}
	}
	return cmp.Or(strings.Join(narrowed, "|"), own)
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
