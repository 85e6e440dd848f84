//go:build guest

package main

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/taskr-dev/taskr/gitsafe/gittest"
)

// i386Exit is a whole 32-bit program, which exits with 0: an ELF header, one segment, and exit(0) by int 0x80.
const i386Exit = "\x7fELF\x01\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00" +
	"\x02\x00\x03\x00\x01\x00\x00\x00\x54\x80\x04\x08\x34\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x34\x00\x20\x00\x01\x00\x00\x00\x00\x00\x00\x00" +
	"\x01\x00\x00\x00\x00\x00\x00\x00\x00\x80\x04\x08\x00\x80\x04\x08\x5d\x00\x00\x00\x5d\x00\x00\x00\x05\x00\x00\x00\x00\x10\x00\x00" +
	"\xb8\x01\x00\x00\x00\x31\xdb\xcd\x80"

// armExit is the same for 32-bit Arm, by svc 0.
const armExit = "\x7fELF\x01\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00" +
	"\x02\x00\x28\x00\x01\x00\x00\x00\x54\x00\x01\x00\x34\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x05\x34\x00\x20\x00\x01\x00\x00\x00\x00\x00\x00\x00" +
	"\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x01\x00\x60\x00\x00\x00\x60\x00\x00\x00\x05\x00\x00\x00\x00\x10\x00\x00" +
	"\x00\x00\xa0\xe3\x01\x70\xa0\xe3\x00\x00\x00\xef"

// The filter kills a 32-bit program. The user learns why, also if a script hides the status.
func TestThirtyTwoBitProgramGetsAMessage(t *testing.T) {
	eachIsolation(t, func(t *testing.T, isolation string) {
		r := newRepo(t, isolation)
		r.Write("old", map[string]string{"amd64": i386Exit, "arm64": armExit}[runtime.GOARCH])
		r.Write("taskr.toml", "[gates.hidden]\nrun = './old || exit 2'")
		r.Sh("chmod +x old")
		r.Commit()
		if err := exec.Command(r.At("old").Dir).Run(); err != nil {
			gittest.Lacks(t, "a kernel that runs 32-bit programs: "+err.Error())
		}
		for _, command := range []string{"taskr run -- ./old", "taskr run -- sh -c './old; exit'", "taskr gate"} {
			output, err := r.Command(command).CombinedOutput()
			if err == nil || !strings.Contains(string(output), "32-bit") {
				t.Errorf("%s: %v\n%s", command, err, output)
			}
		}
	})
}
