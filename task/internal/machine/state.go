package machine

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine"
)

// An unfitness is what a kind of file system lacks.
type unfitness struct {
	name, lack string
	// onlyForFull is set if isolation landlock can do without.
	onlyForFull bool
}

// unfitFileSystems goes by the type that statfs(2) gives.
func unfitFileSystems() map[int64]unfitness {
	const (
		noOverlays = "cannot hold overlays, which caches need"
		remote     = "cannot hold overlays, and its locks and times may lag"
		foreign    = "keeps no modes or symbolic links"
		ntfsMagic  = 0x7366746e
	)
	return map[int64]unfitness{
		unix.OVERLAYFS_SUPER_MAGIC: {name: "an overlay", lack: noOverlays, onlyForFull: true},
		unix.ECRYPTFS_SUPER_MAGIC:  {name: "eCryptfs", lack: noOverlays, onlyForFull: true},
		unix.NFS_SUPER_MAGIC:       {name: "NFS", lack: remote},
		unix.CIFS_SUPER_MAGIC:      {name: "SMB", lack: remote},
		unix.SMB2_SUPER_MAGIC:      {name: "SMB", lack: remote},
		unix.V9FS_MAGIC:            {name: "9p, as Windows drives are in WSL", lack: remote},
		unix.FUSE_SUPER_MAGIC:      {name: "FUSE", lack: "may not hold overlays, modes or locks"},
		unix.MSDOS_SUPER_MAGIC:     {name: "FAT", lack: foreign},
		unix.EXFAT_SUPER_MAGIC:     {name: "exFAT", lack: foreign},
		ntfsMagic:                  {name: "NTFS", lack: "may not hold overlays or modes"},
	}
}

// StateProblems judges the file system of TASKR_HOME, which need not exist yet.
func StateProblems(home string, isolation confine.Isolation) []string {
	var stat unix.Statfs_t
	existing := home
	for unix.Statfs(existing, &stat) != nil && existing != "/" {
		existing = filepath.Dir(existing)
	}
	var problems []string
	add := func(fault string) {
		problems = append(problems, fmt.Sprintf("%s %s; set TASKR_HOME to a directory of yours on ext4, XFS or btrfs", home, fault))
	}
	if unfit, isUnfit := unfitFileSystems()[stat.Type]; isUnfit && (isolation == confine.Full || !unfit.onlyForFull) {
		add("lies on " + unfit.name + ", which " + unfit.lack)
	}
	if stat.Flags&unix.ST_NOEXEC != 0 {
		add("is mounted noexec, so no script or test that a task builds can run")
	}
	if unix.Access(existing, unix.W_OK) != nil {
		add("cannot be written")
	}
	return problems
}
