package confine

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/guardtest"
)

func TestOrdinaryWork(t *testing.T) {
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		shared := tempDir(t)
		s := newSandbox(t, newPolicy(t, isolation, Grant{Kind: "write", Value: shared}), Layout{Env: []string{"A=b"}})
		c := sh(`cat >in; chmod +x in; mkdir d; mv in d; cp -p d/in "$HOME"; ln -s "$HOME/in" "$TMPDIR/l"; cp "$TMPDIR/l" "$1"; cat "$1/l" >/dev/stderr; nice echo " $A$2"`, shared, "\xff")
		c.Stdin = strings.NewReader("typed")
		want(t, s, "typed b\xff\n", c)
		for _, own := range []string{"tcp 127.0.0.1:0", "tcp :0", "unix $TMPDIR/socket", "unix relative", "unix @taskr-test-$$"} {
			want(t, s, "", sh(`"$1" -listen `+own, guardtest.Program(t)))
		}
		for script, status := range map[string]int{"exit 125": 125, "kill -9 $$": 137, "kill $PPID; sleep 0.1; exit 4": 4} {
			if _, result := output(t, s, sh(script)); result.ExitCode != status {
				t.Errorf("%s: status %d", script, result.ExitCode)
			}
		}
		if _, err := s.Run(t.Context(), Command{Args: []string{"./missing"}}); !errors.Is(err, os.ErrNotExist) || errors.As(err, new(*SetupError)) {
			t.Errorf("a missing program gave %v", err)
		}
	})
}

// A daemon holds a lock for as long as it lives.
func TestNothingOutlivesItsRun(t *testing.T) {
	const daemon = `setsid flock lock sh -c 'trap "" TERM; touch held; sleep 1000' & until [ -e held ]; do sleep 0.01; done; rm held; echo; `
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		s := newSandbox(t, newPolicy(t, isolation), Layout{})
		for name, script := range map[string]string{"exit": "", "timeout": "sleep 1000", "cancel": "sleep 1000", "signal": "trap 'exit 7' USR1; echo; wait", "killed parent": "kill -9 $PPID"} {
			ctx, cancel := context.WithCancel(t.Context())
			c, signals := sh(daemon+script), make(chan os.Signal)
			reader, writer := io.Pipe()
			if c.Stdout, c.Signals = writer, signals; name == "timeout" {
				c.Timeout = 500 * time.Millisecond
			}
			go func() {
				if _, _ = io.ReadFull(reader, make([]byte, 1)); name == "cancel" {
					cancel()
				} else if _, _ = io.ReadFull(reader, make([]byte, 1)); name == "signal" {
					signals <- unix.SIGUSR1
				}
			}()
			result, err := s.Run(ctx, c)
			writer.Close()
			if cancel(); result.TimedOut != (name == "timeout") || errors.Is(err, context.Canceled) != (name == "cancel") || name == "signal" && result.ExitCode != 7 {
				t.Errorf("%s: %+v, %v", name, result, err)
			}
			want(t, s, "", sh("flock -n lock true"))
		}
	})
}

func TestCachesStartWarmAndCannotBePoisoned(t *testing.T) {
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		source := tempDir(t)
		check(t, errors.Join(os.WriteFile(source+"/index", []byte("warm\n"), 0o600), os.WriteFile(source+"/blob", []byte("warm\n"), 0o600)))
		layout := Layout{Caches: []Cache{{Name: "c", Source: source, Link: ".cache/c", Immutable: []string{"blob"}}}, Env: []string{"C={{c.dir}}"}}
		p := newPolicy(t, isolation)
		first := newSandbox(t, p, layout)
		want(t, first, "", sh(`echo poison >"$C/index"; echo new >"$C/new"; (echo poison >"$C/blob"; chmod 0 "$C/blob") 2>/dev/null || true`))
		var runs sync.WaitGroup
		for range 3 {
			runs.Go(func() { want(t, first, "poison\nnew\n", sh(`sleep 0.1; cd ~/.cache/c; cat index new`)) })
		}
		runs.Wait()
		want(t, newSandbox(t, p, layout), "blob\nindex\nwarm\nwarm\n", sh(`ls "$C/"; cat "$C"/*`))
	})
}

func TestServices(t *testing.T) {
	eachIsolation(t, func(t *testing.T, isolation Isolation) {
		s := newSandbox(t, newPolicy(t, isolation), Layout{})
		c := sh(`cat "$WHERE/$TASKR_MY_DB_PORT"`)
		c.Services = []Service{{
			Name: "my-db", Args: sh(`sleep 0.05; echo up >"$DATA_DIR/$PORT"; sleep 1000`).Args, Ready: sh(`test -s "$DATA_DIR/$PORT"`).Args,
			Env: map[string]string{"WHERE": "$DATA_DIR"},
		}}
		want(t, s, "up\n", c)
		for script, reason := range map[string]string{"echo broken; exit 1": "ended before", "echo broken; sleep 1000": "not ready within"} {
			c.Services[0].Args, c.Services[0].Timeout = sh(script).Args, time.Second
			_, err := s.Run(t.Context(), c)
			if failure, ok := errors.AsType[*ServiceError](err); !ok || !strings.Contains(failure.Reason, reason) || failure.Log != "broken\n" {
				t.Errorf("%s: %v", script, err)
			}
		}
	})
}
