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
	process, err := StartDetached(args, env, files...)
	if err != nil {
		return err
	}
	return process.Release()
}

// StartDetached is [Detach] for a caller that may live to see the process end, and then waits for it.
func StartDetached(args, env []string, files ...*os.File) (*os.Process, error) {
	attr := &os.ProcAttr{Env: append([]string{}, env...), Files: files, Sys: &syscall.SysProcAttr{Setsid: true}}
	process, err := os.StartProcess(ownExecutable, append([]string{os.Args[0]}, args...), attr)
	if err != nil {
		return nil, fmt.Errorf("start a background process: %w", err)
	}
	return process, nil
}
