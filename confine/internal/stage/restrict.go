package stage

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"

	"github.com/taskr-dev/taskr/confine/internal/filter"
)

// abiUDP is the Landlock ABI that has rules for UDP as well as for unix sockets.
const abiUDP = 10

// restrict confines the calling thread, and so every process that it starts.
func (r *runner) restrict() error {
	ruleset, _, err := r.config().NewRulesetFD(r.rules()...)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	// The other threads stay outside the Landlock domain: nothing inside may trace them.
	err = errors.Join(dropCapabilities(), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if err != nil {
		return fmt.Errorf("drop privileges: %w", err)
	}
	if err := ll.LandlockRestrictSelf(ruleset, 0); err != nil {
		return fmt.Errorf("enforce the Landlock rules: %w", err)
	}
	if r.Namespaces {
		_, err = filter.Install(filter.Full)
		return err
	}
	kind := filter.Brokered
	if r.ABI >= abiUDP {
		kind = filter.BrokeredDatagram
	}
	listener, err := filter.Install(kind)
	if err != nil {
		return err
	}
	return control.Send(Message{Kind: Notifier, FD: listener})
}

func (r *runner) config() landlock.Config {
	known := []landlock.Config{landlock.V3, landlock.V4, landlock.V5, landlock.V6, landlock.V7, landlock.V8, landlock.V9, landlock.V10}
	config := known[min(r.ABI-3, len(known)-1)]
	if r.Namespaces {
		config.HandledAccessNet = 0 // the loopback is private, and there is no other interface
	} else {
		// A bound port is harmless until the broker is asked to listen on it.
		config.HandledAccessNet &^= ll.AccessNetBindTCP
	}
	return config
}

func (r *runner) rules() []landlock.Rule {
	var rules []landlock.Rule
	for _, rule := range r.Rules {
		var stat unix.Stat_t
		if unix.Stat(rule.Path, &stat) != nil {
			continue
		}
		rules = append(rules, pathRule(rule, stat.Mode&unix.S_IFMT == unix.S_IFDIR))
	}
	if !r.Namespaces && r.ABI >= abiUDP {
		rules = append(rules, landlock.BindUDP(0)) // Gradle will not start without a UDP socket
	}
	return rules
}

func pathRule(rule Rule, isDir bool) landlock.Rule {
	switch {
	case rule.Access == List && isDir:
		return landlock.PathAccess(ll.AccessFSReadDir, rule.Path)
	case rule.Access == Read && isDir:
		return landlock.RODirs(rule.Path)
	case rule.Access == List:
		return landlock.CompositeRule()
	case rule.Access == Read:
		return landlock.ROFiles(rule.Path)
	case rule.Access == Device:
		return landlock.RWFiles(rule.Path).WithIoctlDev()
	case !isDir:
		return landlock.RWFiles(rule.Path)
	case rule.Access == Own:
		return landlock.RWDirs(rule.Path).WithRefer().WithResolveUnix()
	}
	return landlock.RWDirs(rule.Path).WithRefer()
}

// dropCapabilities empties the sets of all threads. With no_new_privs an
// execution cannot fill them again, not even as root.
func dropCapabilities() error {
	if _, _, errno := psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&capHeader)), uintptr(unsafe.Pointer(&noCapabilities)), 0); errno != 0 {
		return errno
	}
	return nil
}

// Global, so that the addresses stay valid while every thread reads them.
var (
	capHeader      = unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	noCapabilities [2]unix.CapUserData
)
