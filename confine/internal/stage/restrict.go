package stage

import (
	"fmt"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"

	"github.com/taskr-dev/taskr/confine/internal/filter"
)

// abiUDP is the first Landlock ABI that has rules for UDP as well as for unix sockets.
const abiUDP = 10

// restrict confines the calling thread, and so every process that it starts.
// The order matters: Landlock and seccomp both need no_new_privs.
func restrict(spec *Spec) error {
	ruleset, _, err := landlockConfig(spec).NewRulesetFD(landlockRules(spec)...)
	if err != nil {
		return fmt.Errorf("build the Landlock rules: %w", err)
	}
	defer unix.Close(ruleset)
	if err := dropPrivileges(); err != nil {
		return fmt.Errorf("drop privileges: %w", err)
	}
	if err := ll.LandlockRestrictSelf(ruleset, 0); err != nil {
		return fmt.Errorf("enforce the Landlock rules: %w", err)
	}
	return installSeccomp(spec)
}

func dropPrivileges() error {
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("clear the capabilities: %w", err)
	}
	// The runner's other threads stay outside the Landlock domain, so nothing
	// inside may trace this process.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("forbid tracing: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	return nil
}

// The arguments of capset. They are global so that their addresses stay valid
// while every thread reads them.
var (
	capHeader      = unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	noCapabilities [2]unix.CapUserData
)

// dropCapabilities empties the capability sets of all threads. With
// no_new_privs an execution cannot fill them again, not even as root.
func dropCapabilities() error {
	_, _, errno := psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&capHeader)), uintptr(unsafe.Pointer(&noCapabilities)), 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// installSeccomp filters the calling thread. Without namespaces it also sends
// the host the descriptor on which the broker answers system calls.
func installSeccomp(spec *Spec) error {
	if spec.Namespaces {
		return filter.InstallFull()
	}
	program := filter.Brokered
	if spec.ABI >= abiUDP {
		program = filter.BrokeredDatagram
	}
	listener, err := filter.InstallBrokered(program)
	if err != nil {
		return err
	}
	return control.Send(Message{Kind: Notifier, FD: listener})
}

// landlockConfig says which kinds of access Landlock denies unless a rule allows them.
func landlockConfig(spec *Spec) landlock.Config {
	const oldestABI = 2
	byABI := []landlock.Config{
		landlock.V2, landlock.V3, landlock.V4, landlock.V5, landlock.V6,
		landlock.V7, landlock.V8, landlock.V9, landlock.V10,
	}
	config := byABI[min(spec.ABI-oldestABI, len(byABI)-1)]
	if spec.Namespaces {
		// The loopback is private, and there is no other interface.
		config.HandledAccessNet = 0
	} else {
		// A bound port is harmless until the broker is asked to listen on it.
		config.HandledAccessNet &^= ll.AccessNetBindTCP
	}
	return config
}

func landlockRules(spec *Spec) []landlock.Rule {
	var rules []landlock.Rule
	for _, rule := range spec.Rules {
		var stat unix.Stat_t
		if err := unix.Stat(rule.Path, &stat); err != nil {
			continue
		}
		switch {
		case rule.Access == Device:
			rules = append(rules, landlock.RWFiles(rule.Path).WithIoctlDev())
		case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
			rules = append(rules, directoryRule(rule))
		default:
			rules = append(rules, fileRule(rule))
		}
	}
	if !spec.Namespaces && spec.ABI >= abiUDP {
		rules = append(rules, landlock.BindUDP(0)) // Gradle will not start without a UDP socket
	}
	return rules
}

func directoryRule(rule Rule) landlock.Rule {
	switch rule.Access {
	case List:
		return landlock.PathAccess(ll.AccessFSReadDir, rule.Path)
	case Read:
		return landlock.RODirs(rule.Path)
	case Own:
		return landlock.RWDirs(rule.Path).WithRefer().WithResolveUnix()
	default:
		return landlock.RWDirs(rule.Path).WithRefer()
	}
}

func fileRule(rule Rule) landlock.Rule {
	switch rule.Access {
	case List:
		return landlock.CompositeRule() // a file has nothing to list, so this allows nothing
	case Read:
		return landlock.ROFiles(rule.Path)
	default:
		return landlock.RWFiles(rule.Path)
	}
}
