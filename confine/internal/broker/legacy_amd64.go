package broker

import "golang.org/x/sys/unix"

// decodeLegacyChange decodes the calls that are older than the *at family.
func decodeLegacyChange(r *request) (c change, known bool) {
	c = change{dirFD: unix.AT_FDCWD, nameAddress: r.args[0]}
	switch r.call {
	case unix.SYS_CHMOD:
		c.apply = chmod(r.args[1])
	case unix.SYS_CHOWN:
		c.apply = chown(r.intArg(1), r.intArg(2))
	case unix.SYS_LCHOWN:
		c.apply = chown(r.intArg(1), r.intArg(2))
		c.flags = unix.AT_SYMLINK_NOFOLLOW
	default:
		return change{}, false
	}
	return c, true
}
