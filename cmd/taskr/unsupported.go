//go:build !linux || !(amd64 || arm64)

package main

import (
	"fmt"
	"os"
	"runtime"
)

// main says where taskr can run. The sandbox is made of Linux's system calls, and taskr runs nothing without it.
func main() {
	const exitCannotConfine = 125
	fmt.Fprintf(os.Stderr, "taskr: cannot confine: this is %s/%s, and the sandbox needs Linux on amd64 or arm64\n", runtime.GOOS, runtime.GOARCH)
	fmt.Fprintln(os.Stderr, "hint: install taskr in a Linux VM, or on Windows in WSL 2, and keep your repositories there")
	os.Exit(exitCannotConfine)
}
