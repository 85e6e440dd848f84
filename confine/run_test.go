package confine

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/guardtest"
)

func TestOrdinaryWork(t *testing.T) {
	// The input travels through each writable place, and comes out on stderr.
	const script = `cat >in
		chmod +x in
		mkdir d
		mv in d
		cp -p d/in "$HOME"
		ln -s "$HOME/in" "$TMPDIR/l"
		cp "$TMPDIR/l" "$1"
		cat "$1/l" >/dev/stderr
		nice echo " $A$2"`
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		granted := tempDir(t)
		policy := newPolicy(t, isolation, Grant{Kind: "write", Value: granted})
		command := sh(script, granted, "\xff")
		command.Stdin = strings.NewReader("typed")
		expectOutput(t, newSandbox(t, policy, Layout{Env: []string{"A=b"}}), command, "typed b\xff\n")
	})
}

func TestOwnListenersAreReachable(t *testing.T) {
	addresses := []string{"tcp 127.0.0.1:0", "tcp :0", "unix $TMPDIR/socket", "unix relative", "unix @taskr-test-$$"}
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		sandbox := newSandbox(t, newPolicy(t, isolation), Layout{})
		for _, address := range addresses {
			expectOutput(t, sandbox, sh(`"$1" -listen `+address, guardtest.Program(t)), "")
		}
	})
}

func TestExitCodes(t *testing.T) {
	statusByScript := map[string]int{
		"exit 125":                      125,
		"kill -9 $$":                    137,
		"kill $PPID; sleep 0.1; exit 4": 4,
	}
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		sandbox := newSandbox(t, newPolicy(t, isolation), Layout{})
		for script, want := range statusByScript {
			_, result := combinedOutput(t, sandbox, sh(script))
			if result.ExitCode != want {
				t.Errorf("%s: status %d, want %d", script, result.ExitCode, want)
			}
		}
	})
}

func TestMissingProgramIsNoSetupError(t *testing.T) {
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		sandbox := newSandbox(t, newPolicy(t, isolation), Layout{})
		_, err := sandbox.Run(t.Context(), Command{Args: []string{"./missing"}})
		_, isSetupError := errors.AsType[*SetupError](err)
		if !errors.Is(err, os.ErrNotExist) || isSetupError {
			t.Errorf("got %v", err)
		}
	})
}

// A writerFunc cannot be compared with ==.
type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// A wrappedWriter has a comparable type, but a value that need not be.
type wrappedWriter struct{ io.Writer }

func TestUncomparableWriters(t *testing.T) {
	wrappers := map[string]func(io.Writer) io.Writer{
		"a function":             func(w io.Writer) io.Writer { return writerFunc(w.Write) },
		"a function in a struct": func(w io.Writer) io.Writer { return wrappedWriter{writerFunc(w.Write)} },
	}
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		sandbox := newSandbox(t, newPolicy(t, isolation), Layout{})
		for name, wrap := range wrappers {
			var stdout, stderr strings.Builder
			command := sh("echo out; echo err >&2")
			command.Stdout = wrap(&stdout)
			command.Stderr = wrap(&stderr)
			_, err := sandbox.Run(t.Context(), command)
			check(t, err)
			if stdout.String() != "out\n" || stderr.String() != "err\n" {
				t.Errorf("%s: stdout %q, stderr %q", name, &stdout, &stderr)
			}
		}
	})
}

func TestNothingOutlivesItsRun(t *testing.T) {
	// The daemon ignores SIGTERM, and holds a lock for as long as it lives.
	const startDaemon = `setsid flock lock sh -c 'trap "" TERM; touch held; sleep 1000' &
		until [ -e held ]; do sleep 0.01; done
		rm held
		`
	// A script prints a line when it is ready to be cancelled or signalled.
	endings := []struct {
		name    string
		script  string
		timeout time.Duration
		cancel  bool
		signal  bool
	}{
		{name: "exit", script: "true"},
		{name: "timeout", script: "sleep 1000", timeout: 500 * time.Millisecond},
		{name: "cancel", script: "echo; sleep 1000", cancel: true},
		{name: "signal", script: "trap 'exit 7' USR1; echo; wait", signal: true},
		{name: "killed parent", script: "kill -9 $PPID"},
	}
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		for _, ending := range endings {
			t.Run(ending.name, func(t *testing.T) {
				sandbox := newSandbox(t, newPolicy(t, isolation), Layout{})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				signals := make(chan os.Signal, 1)
				command := sh(startDaemon + ending.script)
				command.Timeout = ending.timeout
				command.Signals = signals
				command.Stdout = writerFunc(func(line []byte) (int, error) {
					if ending.cancel {
						cancel()
					}
					if ending.signal {
						signals <- unix.SIGUSR1
					}
					return len(line), nil
				})

				result, err := sandbox.Run(ctx, command)
				if want := ending.timeout > 0; result.TimedOut != want {
					t.Errorf("TimedOut is %t, want %t", result.TimedOut, want)
				}
				if errors.Is(err, context.Canceled) != ending.cancel {
					t.Errorf("the error is %v", err)
				}
				if ending.signal && result.ExitCode != 7 {
					t.Errorf("status %d, want the trap's 7", result.ExitCode)
				}
				expectOutput(t, sandbox, sh("flock -n lock true"), "")
			})
		}
	})
}

func TestCachesStartWarmAndCannotBePoisoned(t *testing.T) {
	// Whether the immutable blob can be changed in the sandbox depends on the isolation.
	const poison = `echo poison >"$C/index"
		echo new >"$C/new"
		(echo poison >"$C/blob"; chmod 0 "$C/blob") 2>/dev/null || true`
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		source := tempDir(t)
		for _, name := range []string{"index", "blob"} {
			check(t, os.WriteFile(filepath.Join(source, name), []byte("warm\n"), 0o600))
		}
		layout := Layout{
			Caches: []Cache{{Name: "c", Source: source, Link: ".cache/c", Immutable: []string{"blob"}}},
			Env:    []string{"C={{c.dir}}"},
		}
		policy := newPolicy(t, isolation)
		poisoned := newSandbox(t, policy, layout)
		expectOutput(t, poisoned, sh(poison), "")

		// The same sandbox sees its changes, also in concurrent runs.
		var runs sync.WaitGroup
		for range 3 {
			runs.Go(func() { expectOutput(t, poisoned, sh(`sleep 0.1; cd ~/.cache/c; cat index new`), "poison\nnew\n") })
		}
		runs.Wait()

		another := newSandbox(t, policy, layout)
		expectOutput(t, another, sh(`ls "$C/"; cat "$C"/*`), "blob\nindex\nwarm\nwarm\n")
	})
}

func TestCommandWaitsForItsService(t *testing.T) {
	command := sh(`cat "$WHERE/$TASKR_MY_DB_PORT"`)
	command.Services = []Service{{
		Name:  "my-db",
		Args:  sh(`sleep 0.05; echo up >"$DATA_DIR/$PORT"; sleep 1000`).Args,
		Ready: sh(`test -s "$DATA_DIR/$PORT"`).Args,
		Env:   map[string]string{"WHERE": "$DATA_DIR"},
	}}
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		expectOutput(t, newSandbox(t, newPolicy(t, isolation), Layout{}), command, "up\n")
	})
}

func TestServiceThatDoesNotComeUp(t *testing.T) {
	reasonByScript := map[string]string{
		"echo broken; exit 1":     "ended before",
		"echo broken; sleep 1000": "not ready within",
	}
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		sandbox := newSandbox(t, newPolicy(t, isolation), Layout{})
		for script, reason := range reasonByScript {
			service := Service{Name: "db", Args: sh(script).Args, Ready: []string{"false"}, Timeout: time.Second}
			_, err := sandbox.Run(t.Context(), Command{Args: []string{"true"}, Services: []Service{service}})
			failure, failed := errors.AsType[*ServiceError](err)
			if !failed || !strings.Contains(failure.Reason, reason) || failure.Log != "broken\n" {
				t.Errorf("%s: %v", script, err)
			}
		}
	})
}
