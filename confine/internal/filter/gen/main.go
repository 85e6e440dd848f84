//go:build seccompgen

// Command gen compiles the seccomp programs with libseccomp.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	seccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"
)

// A rule gives calls an action when all of its conditions hold.
type rule struct {
	calls  string
	action seccomp.ScmpAction
	when   []seccomp.ScmpCondition
}

func main() {
	for name, arch := range map[string]seccomp.ScmpArch{"amd64": seccomp.ArchAMD64, "arm64": seccomp.ArchARM64} {
		err := errors.Join(
			export("allow-"+name, arch, fail(unix.ENOSYS), known()),
			export("full-"+name, arch, seccomp.ActAllow, everywhere()),
			export("brokered-"+name, arch, seccomp.ActAllow, slices.Concat(everywhere(), brokered(), sockets(false))),
			export("brokered-datagram-"+name, arch, seccomp.ActAllow, slices.Concat(everywhere(), brokered(), sockets(true))),
		)
		if err != nil {
			log.Fatal(err)
		}
	}
}

func export(name string, arch seccomp.ScmpArch, otherwise seccomp.ScmpAction, rules []rule) error {
	filter, err := seccomp.NewFilter(otherwise)
	if err != nil {
		return err
	}
	defer filter.Release()
	const binaryTree = 2
	err = errors.Join(filter.RemoveArch(seccomp.ArchNative), filter.AddArch(arch),
		filter.SetBadArchAction(seccomp.ActKillProcess), filter.SetOptimize(binaryTree))
	if err != nil {
		return err
	}
	for _, r := range rules {
		for _, call := range strings.Fields(r.calls) {
			id, err := seccomp.GetSyscallFromName(call)
			if err == nil {
				err = filter.AddRuleConditional(id, r.action, r.when)
			}
			if err != nil {
				return fmt.Errorf("%s: %s: %w", name, call, err)
			}
		}
	}
	file, err := os.Create("programs/" + name + ".bpf")
	if err != nil {
		return err
	}
	return errors.Join(filter.ExportBPF(file), file.Close())
}

func fail(errno unix.Errno) seccomp.ScmpAction { return seccomp.ActErrno.SetReturnCode(int16(errno)) }

func on(calls string, action seccomp.ScmpAction, when ...seccomp.ScmpCondition) rule {
	return rule{calls, action, when}
}

func masked(arg uint, mask, value uint64) seccomp.ScmpCondition {
	return seccomp.ScmpCondition{Argument: arg, Op: seccomp.CompareMaskedEqual, Operand1: mask, Operand2: value}
}

// is compares the low 32 bits, which are all that the kernel reads of an int.
func is(arg uint, value uint64) seccomp.ScmpCondition { return masked(arg, 1<<32-1, value) }

func has(arg uint, flag uint64) seccomp.ScmpCondition { return masked(arg, flag, flag) }

func above(arg uint, value uint64) seccomp.ScmpCondition {
	return seccomp.ScmpCondition{Argument: arg, Op: seccomp.CompareGreater, Operand1: value}
}

// unless refuses a call whose argument has any value but the allowed ones.
func unless(calls string, errno unix.Errno, arg uint, allowed []uint64, also ...seccomp.ScmpCondition) []rule {
	most := slices.Max(allowed)
	rules := []rule{on(calls, fail(errno), append(slices.Clone(also), above(arg, most))...)}
	for value := range most {
		if !slices.Contains(allowed, value) {
			rules = append(rules, on(calls, fail(errno), append(slices.Clone(also), is(arg, value))...))
		}
	}
	return rules
}
