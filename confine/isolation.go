package confine

import (
	"fmt"
	"os"
	"strings"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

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

// floor returns the lowest Landlock ABI that will do, and the kernel that brought it.
func (i Isolation) floor() (abi int, kernel string) {
	if i == Landlock {
		return 6, "6.12"
	}
	return 3, "6.2"
}

func detectABI() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	// As go-landlock does: signal scoping without its erratum fix does not count.
	const signalErratum = 0x2
	if errata, err := ll.LandlockGetErrata(); abi >= 6 && (err != nil || errata&signalErratum == 0) {
		return 5
	}
	return abi
}

// Check reports whether the kernel has what the policy needs, short of
// creating namespaces, which only a run can tell.
func (p *Policy) Check() error {
	if need, kernel := p.isolation.floor(); p.abi < need {
		remedy := "use an up-to-date Linux " + kernel + " or later"
		if p.abi == 0 {
			remedy += " with landlock in its lsm= boot parameter; a container's seccomp profile must allow the landlock calls"
		}
		return &SetupError{
			Cause:  fmt.Sprintf("found Landlock ABI %d, and isolation %s needs ABI %d (Linux %s)", p.abi, p.isolation, need, kernel),
			Remedy: remedy,
		}
	}
	if len(p.rules) > 0 {
		return p.checkBroker()
	}
	return nil
}

func (p *Policy) checkBroker() error {
	if p.isolation != Landlock {
		return nil
	}
	err := broker.CanTakeSockets()
	if scope := sysctl("kernel/yama/ptrace_scope"); err == nil && (scope == "3" || scope == "2" && os.Geteuid() != 0) {
		err = fmt.Errorf("kernel.yama.ptrace_scope is %s", scope)
	}
	if err != nil {
		return &SetupError{
			Cause:  fmt.Sprintf("this run needs the network, and without pidfd_getfd (%v) taskr cannot judge its connections", err),
			Remedy: "start the container with --cap-add SYS_PTRACE, or on a host set kernel.yama.ptrace_scope to 1",
		}
	}
	return nil
}

// namespaceError names what denied the namespaces and the remedies that fit.
func (p *Policy) namespaceError(cause string) *SetupError {
	status, _ := os.ReadFile("/proc/self/status")
	var why, remedy string
	switch {
	case sysctl("user/max_user_namespaces") == "0":
		why, remedy = "the sysctl user.max_user_namespaces is 0", "run `sudo sysctl user.max_user_namespaces=16384`"
	case sysctl("kernel/unprivileged_userns_clone") == "0":
		why, remedy = "the sysctl kernel.unprivileged_userns_clone is 0", "run `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case strings.Contains(string(status), "Seccomp:\t2"):
		why = "a seccomp profile, such as a container's, denies them"
		remedy = "start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
	case sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1":
		why = "AppArmor restricts them"
		remedy = "run `taskr doctor --apparmor-profile | sudo tee /etc/apparmor.d/taskr && sudo apparmor_parser -r /etc/apparmor.d/taskr`"
	default:
		why, remedy = "the kernel denies them", "enable unprivileged user namespaces"
	}
	if need, kernel := Landlock.floor(); p.abi >= need {
		remedy += "\nor choose the weaker isolation that needs none: --isolation landlock, or TASKR_ISOLATION=landlock"
	} else {
		remedy += "\n(isolation landlock needs none, but needs Linux " + kernel + ")"
	}
	return &SetupError{Cause: fmt.Sprintf("isolation full needs user namespaces, and %s (%s)", why, cause), Remedy: remedy}
}

func sysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + name)
	return strings.TrimSpace(string(value))
}

// AppArmorProfile returns a profile that lets one program create user namespaces.
func AppArmorProfile(program string) string {
	var quoted strings.Builder
	for _, b := range []byte(program) {
		if strings.IndexByte(`\"*?[]{}^@`, b) >= 0 || b < ' ' {
			fmt.Fprintf(&quoted, `\%03o`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return "abi <abi/4.0>,\ninclude <tunables/global>\n\nprofile taskr \"" + quoted.String() + "\" flags=(unconfined) {\n  userns,\n}\n"
}
