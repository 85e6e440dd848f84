package broker

import "golang.org/x/sys/unix"

func legacyChange(r *request) change {
	c := change{dir: unix.AT_FDCWD, path: r.args[0]}
	switch r.call {
	case unix.SYS_CHMOD:
		c.values = r.args[1:2]
	case unix.SYS_CHOWN:
		c.values = r.args[1:3]
	case unix.SYS_LCHOWN:
		c.values, c.flags = r.args[1:3], unix.AT_SYMLINK_NOFOLLOW
	}
	return c
}
