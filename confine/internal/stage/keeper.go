package stage

import "github.com/taskr-dev/taskr/confine/internal/cgroup"

// keeperMain waits for the host to end, however it does, and then removes its cgroups. It starts no program.
func keeperMain() {
	told, err := control.Receive()
	if err != nil {
		return // the host has got no cgroup
	}
	_, _ = control.Receive() // nothing more is sent, so this returns at the host's end
	cgroup.Remove(told.Text)
}
