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
// It does not protect what is granted, limit CPU or disk, or defend against
// kernel bugs. It limits memory and processes if the policy has [Limits].
// [Isolation.Gaps] lists what the weaker isolation leaves open.
//
// A sandbox is built by executing the program's own binary again. That process
// is taken over during package initialisation and never reaches main.
//
// # Placeholders
//
// Some values are known only once a run starts. These placeholders stand for them
// in [Layout.Env], in the names and contents of [Layout.Files], and in [Command.Options]:
//
//	{{run.dir}}    a directory, relative to the home, that is this run's alone
//	{{NAME.dir}}   the path at which the [Cache] NAME appears
//	{{NAME.host}}  the local HOST:PORT of the [Endpoint] NAME
//	{{NAME.key}}   the run's stand-in for that endpoint's credential
//
// [Verbatim] escapes text for those fields. Nothing is replaced anywhere else:
// a command's Args, Env and input and the granted variables arrive unchanged.
package confine
