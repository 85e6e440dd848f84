package confine

import (
	"io"
	"os"
	"time"
)

// Command is what to run. It carries no policy of its own.
type Command struct {
	// Args are the program and its arguments. They are passed on unchanged.
	Args []string
	// Options go between the program and its arguments, with placeholders replaced.
	Options []string
	// Dir is the working directory, relative to the layout's Dir.
	Dir string
	// Env holds NAME=value pairs, which override the policy's and the layout's.
	Env []string
	// The streams are copied through pipes, so no descriptor of the host's gets inside.
	// If Stdout and Stderr are equal by ==, they share a pipe, which keeps the order of
	// the output. Otherwise, or if they cannot be compared, they are written concurrently.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal runs the command on a pty that mirrors Stdin, which must be a terminal.
	Terminal bool
	// Pty, if set, is the command's terminal, on which the caller can type. Without Terminal it mirrors
	// none, and Stdin is not read. A pty's output goes to Stdout, without the escape sequences that
	// reach the clipboard or anything else beyond the screen.
	Pty *Pty
	// Signals are passed on to the command's process group.
	Signals <-chan os.Signal
	// Timeout counts from the command's start, once the services are ready.
	// Like theirs, it leaves out the time for which this process is suspended.
	Timeout  time.Duration
	Services []Service
	// Publish makes ports of the sandbox reachable from the host.
	Publish []Port
	// Headless ends the run once a model endpoint has refused it for good: after three
	// rejections or failed connections in a row, or five minutes or a hundred answers
	// of rate limits and server errors.
	Headless bool
	// Memory, in bytes, is a limit for this run if the policy's is not lower.
	Memory int64
	// EndsAtLimit ends the whole run once it hits a limit. Otherwise it loses its
	// largest process, or is refused a new one, and may go on.
	EndsAtLimit bool
}

// Service runs beside a command, in its sandbox. It gets a free port in PORT
// and an empty directory in DATA_DIR. The command gets TASKR_NAME_PORT.
type Service struct {
	Name string
	Args []string
	// Ready is repeated until it succeeds or Timeout passes.
	Ready   []string
	Timeout time.Duration
	// Env is set for the service and the command, with $PORT and $DATA_DIR filled in.
	Env map[string]string
}

// Port makes a port of the sandbox reachable at a port of the host's loopback.
type Port struct{ Host, Sandbox int }

// Result says how a command ended.
type Result struct {
	// ExitCode is 128 plus the signal's number if one ended the command.
	ExitCode int
	TimedOut bool
	Duration time.Duration
	// Denials are the refused connections.
	Denials []Denial
	// ModelRefusal is the HTTP status of a model endpoint's last answer, if that
	// was 401, 403, 429 or a server error. An unreachable upstream counts as 502.
	ModelRefusal int
	// ModelError says why the upstream could not be reached, if that was the refusal.
	ModelError string
	// GaveUp means that a Headless run was ended because of such refusals.
	GaveUp bool
	// Overrun is the limit that the run has hit, whatever its exit code.
	Overrun Overrun
	// PeakMemory is in bytes, with the files that were cached for the run. It is known only under a limit.
	PeakMemory int64
	// CPUTime includes the services. Without a limit it may miss processes that were still running at the end.
	CPUTime time.Duration
}
