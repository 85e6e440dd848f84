//go:build seccompgen

package main

import (
	"slices"

	seccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"
)

// allowList is the first program. clone3 and io_uring are left to the default, ENOSYS:
// a filter cannot see their arguments, and libc falls back only on that errno.
func allowList() []rule {
	return []rule{
		// Files.
		on(`access chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat faccessat2
			fadvise64 fallocate fchdir fchmod fchmodat fchown fchownat fcntl fdatasync fgetxattr flistxattr flock
			fremovexattr fsetxattr fstat fstatfs fsync ftruncate futimesat getcwd getdents getdents64 getxattr ioctl
			lchown lgetxattr link linkat listxattr llistxattr lremovexattr lseek lsetxattr lstat mkdir mkdirat mknod
			mknodat newfstatat open openat openat2 pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev pwritev2 read
			readahead readlink readlinkat readv removexattr rename renameat renameat2 rmdir sendfile setxattr splice
			stat statfs statx symlink symlinkat sync sync_file_range syncfs tee truncate umask unlink unlinkat utime
			utimensat utimes vmsplice write writev`, seccomp.ActAllow),
		// Memory.
		on(`brk get_mempolicy madvise mbind membarrier memfd_create mincore mlock mlock2 mlockall mmap mprotect
			mremap msync munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect set_mempolicy`, seccomp.ActAllow),
		// Processes. Debuggers need ptrace, which Landlock keeps inside the sandbox.
		on(`arch_prctl capget capset clone execve execveat exit exit_group fork getcpu getegid geteuid getgid getgroups
			getpgid getpgrp getpid getppid getpriority getrandom getresgid getresuid getrlimit getrusage getsid gettid
			getuid ioprio_get ioprio_set landlock_add_rule landlock_create_ruleset landlock_restrict_self personality
			pidfd_open prctl prlimit64 process_vm_readv process_vm_writev ptrace rseq sched_get_priority_max
			sched_get_priority_min sched_getaffinity sched_getattr sched_getparam sched_getscheduler
			sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam sched_setscheduler sched_yield seccomp
			set_robust_list set_tid_address setfsgid setfsuid setgid setgroups setpgid setpriority setregid setresgid
			setresuid setreuid setrlimit setsid setuid sysinfo times uname vfork wait4 waitid`, seccomp.ActAllow),
		// Signals, clocks and waiting.
		on(`alarm clock_getres clock_gettime clock_nanosleep epoll_create epoll_create1 epoll_ctl epoll_pwait
			epoll_pwait2 epoll_wait eventfd eventfd2 futex futex_waitv getitimer gettimeofday inotify_add_watch
			inotify_init inotify_init1 inotify_rm_watch io_cancel io_destroy io_getevents io_setup io_submit kill
			nanosleep pause pidfd_send_signal poll ppoll pselect6 restart_syscall rt_sigaction rt_sigpending
			rt_sigprocmask rt_sigqueueinfo rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo select
			setitimer sigaltstack signalfd signalfd4 tgkill time timer_create timer_delete timer_getoverrun
			timer_gettime timer_settime timerfd_create timerfd_gettime timerfd_settime tkill`, seccomp.ActAllow),
		// Sockets and other IPC.
		on(`accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg recvmsg sendmmsg
			sendmsg sendto setsockopt shutdown socket socketpair shmat shmctl shmdt shmget `+queuesAndSemaphores, seccomp.ActAllow),

		// The rest are refused with EPERM, which tools that probe for them take as "not here".
		// These could rearrange the sandbox.
		on(`mount umount2 pivot_root chroot unshare setns open_tree move_mount fsopen fsconfig fsmount fspick
			mount_setattr`, fail(unix.EPERM)),
		// These expose large parts of the kernel.
		on(`bpf perf_event_open userfaultfd init_module finit_module delete_module kexec_load`, fail(unix.EPERM)),
		on(`add_key keyctl request_key`, fail(unix.EPERM)), // keyrings hold the user's secrets
		on(`open_by_handle_at`, fail(unix.EPERM)),          // opens without a path
	}
}

// queuesAndSemaphores are shared with the host unless there is an IPC namespace.
const queuesAndSemaphores = `mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink
	msgctl msgget msgrcv msgsnd semctl semget semop semtimedop`

// commonRules are in the second program of every sandbox.
func commonRules() []rule {
	rules := []rule{
		on("ioctl", fail(unix.EPERM), argIs(1, unix.TIOCSTI)),   // types into a terminal
		on("ioctl", fail(unix.EPERM), argIs(1, unix.TIOCLINUX)), // pastes into a console
		// A second listener could answer in the broker's place.
		on("seccomp", fail(unix.EPERM), argHas(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)),
		// Of netlink only the routing protocol is left, by which programs list interfaces.
		on("socket", fail(unix.EPROTONOSUPPORT), argIs(familyArg, unix.AF_NETLINK), argAbove(protocolArg, unix.NETLINK_ROUTE)),
		// Every other namespace needs a capability, which only this one would give.
		on("clone", fail(unix.EPERM), argHas(0, unix.CLONE_NEWUSER)),
	}
	return slices.Concat(rules,
		failUnless("socket", unix.EAFNOSUPPORT, familyArg, []uint64{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}),
		failUnless("socketpair", unix.EAFNOSUPPORT, familyArg, []uint64{unix.AF_UNIX}))
}

// brokeredRules close what namespaces would close and Landlock does not.
func brokeredRules() []rule {
	return []rule{
		on("connect listen chmod fchmod fchmodat chown fchown lchown fchownat shmget shmat shmctl", seccomp.ActNotify),
		// These act on another process unless its id is zero.
		on("prlimit64 sched_setaffinity sched_setattr sched_setparam sched_setscheduler", seccomp.ActNotify, argAbove(0, 0)),
		on("setpriority ioprio_set", seccomp.ActNotify),
		// An access control list is a chmod by another name.
		on("setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr", fail(unix.ENOTSUP)),
		on(queuesAndSemaphores, fail(unix.ENOSYS)),
		// TCP Fast Open connects without connect.
		on("sendto sendmmsg", fail(unix.EOPNOTSUPP), argHas(3, unix.MSG_FASTOPEN)),
		on("sendmsg", fail(unix.EOPNOTSUPP), argHas(2, unix.MSG_FASTOPEN)),
	}
}

// The arguments of socket(2).
const (
	familyArg = iota
	typeArg
	protocolArg
)

// socketRulesWithoutDatagrams are for a Landlock that cannot judge datagrams.
// The broker cannot either, since each datagram names its own destination.
func socketRulesWithoutDatagrams() []rule {
	return slices.Concat(
		[]rule{
			refuseSocketType("socket socketpair", unix.AF_UNIX, unix.SOCK_DGRAM),
			refuseSocketType("socket socketpair", unix.AF_UNIX, unix.SOCK_RAW), // another name for SOCK_DGRAM
		},
		internetSocketRules([]uint64{0, unix.IPPROTO_TCP}, unix.SOCK_DGRAM),
	)
}

// socketRulesWithDatagrams leave UDP and unix datagrams to Landlock.
func socketRulesWithDatagrams() []rule {
	return internetSocketRules([]uint64{0, unix.IPPROTO_TCP, unix.IPPROTO_UDP})
}

// internetSocketRules allow only the given protocols, where 0 is a type's default.
// Others, such as MPTCP and SCTP, would get past Landlock's rules for TCP.
func internetSocketRules(protocols []uint64, moreRefusedTypes ...uint64) []rule {
	refusedTypes := []uint64{unix.SOCK_RAW, unix.SOCK_RDM, unix.SOCK_SEQPACKET, unix.SOCK_DCCP, unix.SOCK_PACKET}
	refusedTypes = append(refusedTypes, moreRefusedTypes...)
	var rules []rule
	for _, family := range []uint64{unix.AF_INET, unix.AF_INET6} {
		rules = append(rules, failUnless("socket", unix.EPROTONOSUPPORT, protocolArg, protocols, argIs(familyArg, family))...)
		for _, socketType := range refusedTypes {
			rules = append(rules, refuseSocketType("socket", family, socketType))
		}
	}
	return rules
}

func refuseSocketType(calls string, family, socketType uint64) rule {
	const typeMask = 0xf // the higher bits are flags, such as SOCK_CLOEXEC
	return on(calls, fail(unix.EPROTONOSUPPORT), argIs(familyArg, family), argMasked(typeArg, typeMask, socketType))
}
