package confine

import (
	"fmt"
	"os"
	"syscall"
)

// Detach executes this program again in a session of its own, with the given
// arguments, environment and descriptors, and does not wait for it. It can
// start no other program.
func Detach(args, env []string, files ...*os.File) error {
	attr := &syscall.ProcAttr{Env: env, Sys: &syscall.SysProcAttr{Setsid: true}}
	for _, file := range files {
		attr.Files = append(attr.Files, file.Fd())
	}
	argv := append([]string{os.Args[0]}, args...)
	if _, err := syscall.ForkExec(ownExecutable, argv, attr); err != nil {
		return fmt.Errorf("start a background process: %w", err)
	}
	return nil
}
