package confine

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/guardtest"
)

// runUnconfined shows that a probe works outside a sandbox, and returns its output.
func runUnconfined(t *testing.T, command Command) string {
	t.Helper()
	output, err := exec.Command(command.Args[0], command.Args[1:]...).Output()
	check(t, err)
	return string(output)
}

func TestGuardsAtEachABI(t *testing.T) {
	decoys := guardtest.New(t, tempDir(t))
	readOnly := tempDir(t)
	decoys.Unwritable["a path granted for reading"] = readOnly
	decoys.ReadOnly = filepath.Join(readOnly, "empty")
	check(t, os.WriteFile(decoys.ReadOnly, nil, 0o600))
	if os.Geteuid() == 0 {
		decoys.Unreadable["the shadow file"] = "/etc/shadow"
	}
	decoys.Control(t)

	variable, file := decoys.Bait(t)
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETFD, 0) // clear close-on-exec, so that a child would inherit it
	check(t, err)

	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		for abi := 1; abi <= detectABI(); abi++ {
			t.Run(fmt.Sprint("ABI ", abi), func(t *testing.T) {
				policy, err := NewPolicy(Request{
					Isolation: isolation,
					Environ:   []string{variable},
					Grants:    []Grant{{Kind: "read", Value: readOnly}},
				})
				check(t, err)
				policy.abi = abi

				needed, kernel := isolation.minimumABI()
				if abi >= needed {
					output, _ := combinedOutput(t, newSandbox(t, policy, Layout{}), Command{Args: decoys.Args(t)})
					decoys.Denied(t, output)
					return
				}
				_, err = policy.Sandbox(Layout{})
				want := fmt.Sprintf("found Landlock ABI %d, and isolation %s needs ABI %d (Linux %s)", abi, isolation, needed, kernel)
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Fatalf("got %v, want %s", err, want)
				}
			})
		}
	})
}

func TestSocketInAGrantedDirectoryStaysClosed(t *testing.T) {
	if detectABI() < 9 {
		skipWithout(t, "Landlock ABI 9")
	}
	dir := tempDir(t)
	dial := helperCommand(t, "-dial", "unix", guardtest.Echo(t, "unix", filepath.Join(dir, "socket")))
	runUnconfined(t, dial)
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		sandbox := newSandbox(t, newPolicy(t, isolation, Grant{Kind: "write", Value: dir}), Layout{})
		output, result := combinedOutput(t, sandbox, dial)
		if result.ExitCode != 1 {
			t.Fatalf("status %d, want 1: %s", result.ExitCode, output)
		}
	})
}

// Each row is a difference between the isolations that Gaps or the security model names.
func TestWhatOnlyFullCloses(t *testing.T) {
	outside := filepath.Join(tempDir(t), "file")
	check(t, os.WriteFile(outside, nil, 0o600))
	takenAddress := guardtest.Echo(t, "tcp", "127.0.0.1:0")
	rows := []struct {
		name        string
		command     Command
		worksOnlyIn Isolation
	}{
		{"metadata", sh(`stat "$1"`, outside), Landlock},
		{"times", sh(`touch -c "$1"; test -e "$1"`, outside), Landlock},
		{"command lines", sh(`grep -qa confine.test /proc/$1/cmdline`, strconv.Itoa(os.Getpid())), Landlock},
		{"a host's port", helperCommand(t, "-listen", "tcp", takenAddress), Full},
		{"a private /tmp", sh(`echo >/tmp/taskr-test-$$`), Full},
		{"/dev/shm", sh(`echo >/dev/shm/taskr-test-$$`), Full},
		{"new ptys", sh(`exec 3<>/dev/ptmx`), Full},
		{"loopback UDP", helperCommand(t, "-udp"), Full},
	}
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		sandbox := newSandbox(t, newPolicy(t, isolation), Layout{})
		for _, row := range rows {
			output, result := combinedOutput(t, sandbox, row.command)
			worked := result.ExitCode == 0
			shouldWork := isolation == row.worksOnlyIn
			if worked != shouldWork {
				t.Errorf("%s: status %d: %s", row.name, result.ExitCode, output)
			}
		}
	})
}

func TestRewrittenAddressNeverReachesADecoy(t *testing.T) {
	decoy, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer decoy.Close()
	go acceptAndClose(decoy)

	race := helperCommand(t, "-race-to", decoy.Addr().String())
	if got := runUnconfined(t, race); got != "own=true decoy=true\n" {
		t.Fatalf("unconfined: %s", got)
	}
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		expectOutput(t, newSandbox(t, newPolicy(t, isolation), Layout{}), race, "own=true decoy=false\n")
	})
}

// The broker reads the address in the host process, which bad input must not crash.
func TestUnreadableAddressFailsAsInTheKernel(t *testing.T) {
	connect := helperCommand(t, "-short-address")
	if got := runUnconfined(t, connect); got != "EFAULT\n" {
		t.Fatalf("unconfined: %s", got)
	}
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		expectOutput(t, newSandbox(t, newPolicy(t, isolation), Layout{}), connect, "EFAULT\n")
	})
}
