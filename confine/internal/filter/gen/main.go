//go:build seccompgen

// Command gen compiles the seccomp programs with libseccomp.
package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	seccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"
)

// A program is a list of rules, and an action for the calls that none matches.
type program struct {
	name      string
	otherwise seccomp.ScmpAction
	rules     []rule
}

// A rule gives calls an action when all of its conditions hold.
type rule struct {
	calls  string // their names, separated by white space
	action seccomp.ScmpAction
	when   []seccomp.ScmpCondition
}

func main() {
	programs := []program{
		{"allow", fail(unix.ENOSYS), allowList()},
		{"full", seccomp.ActAllow, commonRules()},
		{"brokered", seccomp.ActAllow, slices.Concat(commonRules(), brokeredRules(), socketRulesWithoutDatagrams())},
		{"brokered-datagram", seccomp.ActAllow, slices.Concat(commonRules(), brokeredRules(), socketRulesWithDatagrams())},
	}
	architectures := map[string]seccomp.ScmpArch{"amd64": seccomp.ArchAMD64, "arm64": seccomp.ArchARM64}
	for goarch, arch := range architectures {
		for _, p := range programs {
			path := fmt.Sprintf("programs/%s-%s.bpf", p.name, goarch)
			if err := p.compile(arch, path); err != nil {
				log.Fatalf("compile %s: %v", path, err)
			}
		}
	}
}

// compile writes the program's BPF code for one architecture to a file.
func (p program) compile(arch seccomp.ScmpArch, path string) error {
	filter, err := seccomp.NewFilter(p.otherwise)
	if err != nil {
		return fmt.Errorf("create a filter: %w", err)
	}
	defer filter.Release()
	if err := configure(filter, arch); err != nil {
		return err
	}
	for _, r := range p.rules {
		if err := r.addTo(filter); err != nil {
			return err
		}
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := filter.ExportBPF(file); err != nil {
		file.Close()
		return fmt.Errorf("export the code: %w", err)
	}
	return file.Close()
}

// configure makes a filter serve one architecture. A call by the conventions of
// another, such as i386 on amd64, kills the process.
func configure(filter *seccomp.ScmpFilter, arch seccomp.ScmpArch) error {
	if err := filter.RemoveArch(seccomp.ArchNative); err != nil {
		return fmt.Errorf("remove the native architecture: %w", err)
	}
	if err := filter.AddArch(arch); err != nil {
		return fmt.Errorf("add the architecture: %w", err)
	}
	if err := filter.SetBadArchAction(seccomp.ActKillProcess); err != nil {
		return fmt.Errorf("refuse other architectures: %w", err)
	}
	const binaryTree = 2
	if err := filter.SetOptimize(binaryTree); err != nil {
		return fmt.Errorf("ask for a binary search: %w", err)
	}
	return nil
}

func (r rule) addTo(filter *seccomp.ScmpFilter) error {
	for _, call := range strings.Fields(r.calls) {
		id, err := seccomp.GetSyscallFromName(call)
		if err != nil {
			return fmt.Errorf("look up %s: %w", call, err)
		}
		if err := filter.AddRuleConditional(id, r.action, r.when); err != nil {
			return fmt.Errorf("add a rule for %s: %w", call, err)
		}
	}
	return nil
}

func on(calls string, action seccomp.ScmpAction, when ...seccomp.ScmpCondition) rule {
	return rule{calls: calls, action: action, when: when}
}

func fail(errno unix.Errno) seccomp.ScmpAction { return seccomp.ActErrno.SetReturnCode(int16(errno)) }

// failUnless refuses a call whose argument has any value but the allowed ones,
// provided that the further conditions hold too.
//
// A rule can compare an argument only once. So one rule refuses all that lies
// above the highest allowed value, and each gap below that gets its own.
func failUnless(calls string, errno unix.Errno, arg uint, allowed []uint64, further ...seccomp.ScmpCondition) []rule {
	refuse := func(condition seccomp.ScmpCondition) rule {
		return on(calls, fail(errno), append(slices.Clone(further), condition)...)
	}
	highest := slices.Max(allowed)
	rules := []rule{refuse(argAbove(arg, highest))}
	for value := range highest {
		if !slices.Contains(allowed, value) {
			rules = append(rules, refuse(argIs(arg, value)))
		}
	}
	return rules
}

func argMasked(arg uint, mask, value uint64) seccomp.ScmpCondition {
	return seccomp.ScmpCondition{Argument: arg, Op: seccomp.CompareMaskedEqual, Operand1: mask, Operand2: value}
}

// argIs compares the low 32 bits, which are all that the kernel reads of an int.
func argIs(arg uint, value uint64) seccomp.ScmpCondition { return argMasked(arg, 1<<32-1, value) }

func argHas(arg uint, flag uint64) seccomp.ScmpCondition { return argMasked(arg, flag, flag) }

func argAbove(arg uint, value uint64) seccomp.ScmpCondition {
	return seccomp.ScmpCondition{Argument: arg, Op: seccomp.CompareGreater, Operand1: value}
}
