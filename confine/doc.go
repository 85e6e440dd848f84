// Package confine turns a policy into confined processes, with Landlock and
// seccomp and, by default, namespaces. It needs no privileges or daemon.
//
// A confined command writes only its layout's directories and the granted
// paths. It reads those, the system directories and the toolchains that PATH
// leads to. It reaches its own listeners and the granted destinations, inherits
// no other variable or descriptor, and nothing that it starts outlives its run.
// Where the kernel cannot enforce this the error is a [*SetupError] and nothing
// has run. There is no unconfined form.
//
// It does not protect what is granted, limit CPU, memory or disk, or defend
// against kernel bugs. [Isolation.Gaps] lists what the weaker isolation leaves open.
//
// A sandbox is built by executing the program's own binary again. That process
// is taken over during package initialisation and never reaches main.
package confine
