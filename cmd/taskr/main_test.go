package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
	"github.com/taskr-dev/taskr/worktree"
)

// The tests run the real binary. To take a kernel feature away from it, they
// start it through a link to the test binary, which installs a seccomp filter first.
const (
	buildVariable = "TASKR_TEST_BUILD"
	denyVariable  = "TASKR_TEST_DENY"
)

func binary() string { return os.Getenv(buildVariable) + "/full/taskr" }

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "taskr" {
		log.Fatal(execWithout(strings.Fields(os.Getenv(denyVariable))))
	}
	if os.Getenv(buildVariable) != "" {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "taskr-build-")
	if err == nil {
		os.Setenv(buildVariable, dir)
		err = build(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	os.RemoveAll(dir)
	os.Exit(code)
}

func build(dir string) error {
	cmd := exec.Command("go", "build", "-o", binary(), ".")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	self, _ := os.Executable()
	if err := os.Mkdir(dir+"/landlock", 0o755); err != nil {
		return err
	}
	if err := os.Symlink(self, dir+"/landlock/taskr"); err != nil {
		return err
	}
	return cmd.Run()
}

// execWithout denies features as a container's profile or an older kernel does.
func execWithout(features []string) error {
	const load, equal, anyBit, answer = 0x20, 0x15, 0x45, 0x06
	var program []unix.SockFilter
	deny := func(call uint32, errno unix.Errno, flags uint32) {
		program = append(program, unix.SockFilter{Code: load}, unix.SockFilter{Code: equal, K: call, Jf: 1})
		if flags != 0 {
			program[len(program)-1].Jf = 3
			program = append(program, unix.SockFilter{Code: load, K: 16}, unix.SockFilter{Code: anyBit, K: flags, Jf: 1})
		}
		program = append(program, unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(errno)})
	}
	if slices.Contains(features, "userns") {
		deny(unix.SYS_CLONE, unix.EPERM, unix.CLONE_NEWUSER)
		deny(unix.SYS_UNSHARE, unix.EPERM, unix.CLONE_NEWUSER)
		deny(unix.SYS_CLONE3, unix.ENOSYS, 0)
	}
	if slices.Contains(features, "landlock") {
		deny(unix.SYS_LANDLOCK_CREATE_RULESET, unix.ENOSYS, 0)
	}
	if slices.Contains(features, "getfd") {
		deny(unix.SYS_PIDFD_GETFD, unix.EPERM, 0)
	}
	program = append(program, unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ALLOW})
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	filter := &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(filter))); errno != 0 {
		return errno
	}
	return syscall.Exec(binary(), os.Args, os.Environ())
}

// environment is a user's, with a private home below root. Under isolation
// landlock, creating a user namespace really fails.
func environment(root, isolation string) []string {
	env := []string{
		"PATH=" + os.Getenv(buildVariable) + "/" + isolation + ":" + os.Getenv("PATH"), "HOME=" + root + "/home", "TASKR_HOME=" + root + "/state",
		"GIT_CONFIG_NOSYSTEM=1", "TASKR_ISOLATION=" + isolation, denyVariable + "=userns", buildVariable + "=" + os.Getenv(buildVariable),
	}
	if home, _ := os.UserHomeDir(); exec.Command("test", "-d", home+"/.rustup").Run() == nil {
		env = append(env, "RUSTUP_HOME="+home+"/.rustup")
	}
	return env
}

var diagnoses sync.Map

func needIsolation(t testing.TB, isolation string) {
	if _, works := diagnoses.Load(isolation); works {
		return
	}
	if output, err := exec.Command(binary(), "doctor", "--isolation", isolation).CombinedOutput(); err != nil {
		gittest.Lacks(t, fmt.Sprintf("isolation %s: %s", isolation, output))
	}
	diagnoses.Store(isolation, true)
}

func eachIsolation(t *testing.T, test func(t *testing.T, isolation string)) {
	for _, isolation := range []string{"full", "landlock"} {
		t.Run(isolation, func(t *testing.T) {
			needIsolation(t, isolation)
			test(t, isolation)
		})
	}
}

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

// newRepo makes a user with an empty repository.
func newRepo(t testing.TB, isolation string) *gittest.Repo {
	needIsolation(t, isolation)
	root := tempDir(t)
	r := &gittest.Repo{TB: t, Dir: root, Env: environment(root, isolation)}
	r.Write("home/.gitconfig", gittest.Config)
	r.Sh("git init -q 'my répo'")
	return r.At("my répo")
}

// offline runs a top-level test again in namespaces of its own, with only a
// loopback and the right to mount. It reports whether the caller is that run.
func offline(t *testing.T) bool {
	if os.Getenv("TASKR_TEST_OFFLINE") != "" {
		fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		request, _ := unix.NewIfreq("lo")
		request.SetUint16(unix.IFF_UP)
		if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request); err != nil {
			t.Fatal(err)
		}
		return true
	}
	needIsolation(t, "full")
	self, _ := os.Executable()
	pattern := "^" + t.Name() + "$"
	if _, subtests, ok := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); ok {
		pattern += "/" + subtests
	}
	cmd := exec.Command(self, "-test.run", pattern, "-test.v="+fmt.Sprint(testing.Verbose()))
	cmd.Env = append(os.Environ(), "TASKR_TEST_OFFLINE=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN},
	}
	output, err := cmd.CombinedOutput()
	if t.Logf("%s", output); err != nil {
		t.Fatal(err)
	}
	return false
}
