package confine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/internal/broker"
)

// Isolation selects the kernel mechanisms.
type Isolation string

const (
	// Full adds user, mount, pid, network and IPC namespaces to Landlock and seccomp.
	Full Isolation = "full"
	// Landlock works where unprivileged user namespaces are denied.
	Landlock Isolation = "landlock"
)

// Gaps lists what the isolation leaves open that [Full] closes.
func (i Isolation) Gaps() []string {
	if i != Landlock {
		return nil
	}
	return []string{
		"names and metadata of outside files show, and so do other processes' command lines",
		"the times of your outside files can be changed (modes and owners cannot)",
		"loopback ports are the host's: two tasks cannot use the same one, and host programs can reach a task's servers",
		"your own git is safe in a task's directory only between runs",
	}
}

// minimumABI returns the lowest Landlock ABI that will do, and the first kernel that has it.
func (i Isolation) minimumABI() (abi int, kernel string) {
	if i == Landlock {
		return 6, "6.12"
	}
	// ABI 2 cannot deny truncation. But whatever Full lets a command read and not write lies on a read-only mount.
	return 2, "6.1"
}

// detectABI returns the kernel's Landlock ABI, or 0 if it has no Landlock.
func detectABI() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	// ABI 6 brought the scoping of signals, at first with a bug. As in
	// go-landlock, a kernel without the fix counts as the ABI before.
	if abi >= 6 && !hasSignalScopeFix() {
		return 5
	}
	return abi
}

func hasSignalScopeFix() bool {
	const signalErratum = 0x2
	fixed, err := ll.LandlockGetErrata()
	return err == nil && fixed&signalErratum != 0
}

// Check reports whether the kernel has what the policy needs. It does not try
// to create namespaces: only a run can tell whether that is allowed.
func (p *Policy) Check() error {
	needed, kernel := p.isolation.minimumABI()
	if p.abi < needed {
		remedy := fmt.Sprintf("use an up-to-date Linux %s or later", kernel)
		if p.abi == 0 {
			remedy += " with landlock in its lsm= boot parameter; a container's seccomp profile must allow the landlock calls"
		}
		return &SetupError{
			Cause:  fmt.Sprintf("found Landlock ABI %d, and isolation %s needs ABI %d (Linux %s)", p.abi, p.isolation, needed, kernel),
			Remedy: remedy,
		}
	}
	if p.limits != (Limits{}) {
		if _, err := p.placeFor(p.limits); err != nil {
			return err
		}
	}
	if len(p.networkRules) > 0 {
		return p.checkBroker()
	}
	return nil
}

// checkBroker returns an error if the isolation needs the broker for
// connections, and the broker cannot get at the sandbox's sockets.
func (p *Policy) checkBroker() error {
	if p.isolation != Landlock {
		return nil
	}
	err := broker.CanTakeSockets()
	if err == nil {
		err = checkPtraceScope()
	}
	if err != nil {
		return &SetupError{
			Cause:  fmt.Sprintf("this run needs the network, and without pidfd_getfd (%v) taskr cannot judge its connections", err),
			Remedy: "start the container with --cap-add SYS_PTRACE, or on a host set kernel.yama.ptrace_scope to 1",
		}
	}
	return nil
}

// checkPtraceScope returns an error if Yama keeps this process from its descendants' descriptors.
func checkPtraceScope() error {
	scope := sysctl("kernel/yama/ptrace_scope")
	deniedToAll := scope == "3"
	deniedToUser := scope == "2" && os.Geteuid() != 0
	if deniedToAll || deniedToUser {
		return fmt.Errorf("kernel.yama.ptrace_scope is %s", scope)
	}
	return nil
}

// setupError adds a remedy to the runner's report that it could not build the sandbox.
func (p *Policy) setupError(report string, errno unix.Errno) error {
	cause, _, _ := strings.Cut(report, "\n")
	if strings.Contains(cause, ": overlay: ") {
		return &SetupError{
			Cause:  cause,
			Remedy: "set TASKR_HOME to a directory on ext4, xfs, btrfs or tmpfs, or remove `caches` from the settings",
		}
	}
	// AppArmor and container runtimes let a namespace be made and then deny its use.
	denied := errno == unix.EPERM || errno == unix.EACCES
	if denied && p.isolation == Full {
		return p.namespaceError(cause)
	}
	return &SetupError{Cause: cause, Remedy: "run `taskr doctor` to see which layer is missing"}
}

// namespaceError names what denied the namespaces, and the remedies that fit.
func (p *Policy) namespaceError(cause string) *SetupError {
	obstacle, remedy := namespaceObstacle()
	needed, kernel := Landlock.minimumABI()
	if p.abi >= needed {
		remedy += "\nor choose the weaker isolation that needs none: --isolation landlock, or TASKR_ISOLATION=landlock"
	} else {
		remedy += fmt.Sprintf("\n(isolation landlock needs none, but needs Linux %s)", kernel)
	}
	return &SetupError{
		Cause:  fmt.Sprintf("isolation full needs user namespaces, and %s (%s)", obstacle, cause),
		Remedy: remedy,
	}
}

// namespaceObstacle finds the likeliest reason why user namespaces are denied.
func namespaceObstacle() (obstacle, remedy string) {
	switch {
	case sysctl("user/max_user_namespaces") == "0":
		return "the sysctl user.max_user_namespaces is 0",
			"run `sudo sysctl user.max_user_namespaces=16384`"
	case sysctl("kernel/unprivileged_userns_clone") == "0":
		return "the sysctl kernel.unprivileged_userns_clone is 0",
			"run `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case underSeccompFilter():
		return "a seccomp profile, such as a container's, denies them",
			"start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
	case sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1":
		program, _ := os.Executable() // the profile is for this copy, which need not be the one on PATH
		return "AppArmor restricts them", "run `" + shellQuote(cmp.Or(program, "taskr")) +
			" doctor --apparmor-profile | sudo tee /etc/apparmor.d/taskr && sudo apparmor_parser -r /etc/apparmor.d/taskr`"
	default:
		return "the kernel denies them", "enable unprivileged user namespaces"
	}
}

func underSeccompFilter() bool {
	status, err := os.ReadFile("/proc/self/status")
	return err == nil && strings.Contains(string(status), "Seccomp:\t2")
}

// sysctl returns a kernel setting, or "" if this kernel does not have or show it.
func sysctl(name string) string {
	value, err := os.ReadFile(filepath.Join("/proc/sys", name))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(value))
}

const appArmorProfile = `abi <abi/4.0>,
include <tunables/global>

profile taskr "%s" flags=(unconfined) {
  userns,
}
`

// AppArmorProfile returns a profile that lets one program create user namespaces.
func AppArmorProfile(program string) string {
	// AppArmor would take these for quoting, patterns or variables.
	const special = `\"*?[]{}^@`
	var escaped strings.Builder
	for _, b := range []byte(program) {
		if b < ' ' || strings.IndexByte(special, b) >= 0 {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return fmt.Sprintf(appArmorProfile, escaped.String())
}
