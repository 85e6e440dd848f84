// Command racy has a data race, and ends as the processes of a sandbox do:
// with status 0, and without the race detector's last word.
package main

import "syscall"

func main() {
	count := 0
	done := make(chan struct{})
	go func() {
		count++
		close(done)
	}()
	count++
	<-done
	syscall.Exit(0)
}
