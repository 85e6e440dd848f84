package cgroup

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Place is where this user can have cgroups.
type Place struct {
	// bus is the socket on which systemd answers. Without it, cgroups are made directly below top.
	bus string
	// top is the cgroup that all others will lie below.
	top group
}

// Find looks for a place with the controllers that the limits need, and changes nothing.
// RuntimeDir is the value of XDG_RUNTIME_DIR.
func Find(runtimeDir string, limits Limits) (Place, error) {
	var mounted unix.Statfs_t
	if err := unix.Statfs(Mount, &mounted); err != nil || mounted.Type != unix.CGROUP2_SUPER_MAGIC {
		return Place{}, &Error{
			Cause:  Mount + " is not cgroup v2",
			Remedy: "boot with systemd.unified_cgroup_hierarchy=1, or without systemd mount cgroup2 there",
		}
	}
	place, found := findSystemd(runtimeDir)
	if !found {
		place, found = findWritable()
	}
	if !found {
		return Place{}, &Error{
			Cause: "no systemd answers for this user, and taskr may write to no cgroup",
			Remedy: "install dbus-user-session and log in again; for a service or after `su`, run `loginctl enable-linger`; " +
				"in a container, mount " + Mount + " writable",
		}
	}
	if controller := place.top.lacks(limits.controllers()); controller != "" {
		return Place{}, place.withoutController(controller)
	}
	return place, nil
}

func (p Place) withoutController(controller string) error {
	remedy := "add it to cgroup.subtree_control of the cgroups above"
	switch {
	case p.top == Mount:
		remedy = "boot with cgroup_enable=" + controller + ", or give the container that controller"
	case p.bus != "":
		remedy = "run `sudo systemctl edit user@.service`, add `Delegate=memory pids` under [Service], and log in again"
	}
	return &Error{Cause: fmt.Sprintf("the cgroup %s does not have the %s controller", p.top, controller), Remedy: remedy}
}

func (p Place) String() string {
	if p.bus != "" {
		return "a scope from systemd"
	}
	return "a cgroup below " + string(p.top)
}

// findSystemd returns the system's manager for root, and otherwise the user's own.
func findSystemd(runtimeDir string) (place Place, found bool) {
	uid := os.Geteuid()
	place = Place{bus: "/run/dbus/system_bus_socket", top: Mount}
	state := "/run/systemd/system"
	if uid != 0 {
		// After su, the variable names the other user's directory. Under cron it is not set.
		if !filepath.IsAbs(runtimeDir) || unix.Access(runtimeDir, unix.W_OK) != nil {
			runtimeDir = filepath.Join("/run/user", strconv.Itoa(uid))
		}
		manager := fmt.Sprintf("user.slice/user-%d.slice/user@%[1]d.service", uid)
		place = Place{bus: filepath.Join(runtimeDir, "bus"), top: group(Mount).child(manager)}
		state = filepath.Join(runtimeDir, "systemd")
	}
	err := cmp.Or(unix.Access(state, unix.F_OK), unix.Access(place.bus, unix.W_OK), unix.Access(string(place.top), unix.F_OK))
	return place, err == nil
}

// findWritable takes the highest cgroup around this process, so that all of the user's processes agree on it.
func findWritable() (place Place, found bool) {
	own, err := groupOf("self")
	if err != nil {
		return Place{}, false
	}
	for g := own; strings.HasPrefix(string(g), Mount); g = g.parent() {
		if unix.Access(string(g), unix.W_OK) == nil && unix.Access(g.file("cgroup.procs"), unix.W_OK) == nil {
			place = Place{top: g}
		}
	}
	return place, place.top != ""
}
