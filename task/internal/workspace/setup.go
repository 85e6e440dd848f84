package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/config"
	"github.com/taskr-dev/taskr/task/internal/event"
	"github.com/taskr-dev/taskr/task/internal/launch"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
	"github.com/taskr-dev/taskr/task/internal/treefiles"
)

// SetUp runs each setup in the worktree: once, and again when it or its inputs
// change. It is for use inside [Task.Enter]. It returns the result of the first that fails.
func (t *Task) SetUp(ctx context.Context, c *config.Config, layout confine.Layout) (failure *gate.Result, err error) {
	setups := c.Gates().WithRole(gate.AsSetup)
	if len(setups) == 0 {
		return nil, nil
	}
	keys, err := t.setupKeys(c, setups)
	if err != nil {
		return nil, err
	}
	held, err := t.store.Dir.SetupLock(t.name).Wait(ctx, t.report.Notice)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	// Whoever had the lock may just have run them.
	current, err := t.store.Read(t.name)
	if err != nil {
		return nil, err
	}

	isOutdated := func(key string) bool { return !slices.Contains(keys, key) }
	done := slices.DeleteFunc(strings.Fields(current.SetupKey), isOutdated)
	for i, setup := range setups {
		if slices.Contains(done, keys[i]) {
			continue
		}
		t.report.Phase(event.Setup, current.Attempts+1)
		result, err := t.runSetup(ctx, c, layout, setup)
		if err != nil {
			return nil, err
		}
		if result.Status == gate.Passed {
			done = append(done, keys[i])
		} else {
			failure = cmp.Or(failure, &result)
		}
		if err := t.Apply(ctx, func(r *record.Record) { r.SetupKey = strings.Join(done, " ") }); err != nil {
			return nil, err
		}
		if failure != nil && setup.Name == gate.SetupName {
			break // the others build on this one
		}
	}
	return failure, nil
}

// setupKeys digests each setup's definition and inputs. The digests are stored in the record, so their form may not change.
func (t *Task) setupKeys(c *config.Config, setups []gate.Gate) ([]string, error) {
	var keys []string
	var sharedKey string
	for _, setup := range setups {
		definition := fmt.Sprintf("%q %s", setup.Run, c.Policy().Isolation())
		if setup.Name != gate.SetupName {
			definition += fmt.Sprintf(" %q %q %s", setup.Name, setup.Dir, sharedKey)
		}
		key, err := t.digestWithInputs(definition, setup)
		if err != nil {
			return nil, err
		}
		if setup.Name == gate.SetupName {
			sharedKey = key
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func (t *Task) digestWithInputs(definition string, setup gate.Gate) (string, error) {
	sum := sha256.New()
	sum.Write([]byte(definition))
	if len(setup.Inputs) > 0 {
		files, err := t.objects.Files(t.record.Tree)
		if err != nil {
			return "", fmt.Errorf("list the inputs of setup: %w", err)
		}
		for _, file := range files {
			if setup.Reads(file.Name) {
				fmt.Fprintf(sum, "{%s %d %s}\n", file.Name, file.Mode, file.Hash)
			}
		}
		linked, err := treefiles.New(t.objects, t.record.Tree).LinkedInputs(setup)
		if err != nil {
			return "", fmt.Errorf("follow the inputs of setup: %w", err)
		}
		for _, file := range linked {
			fmt.Fprintf(sum, "{%s %x}\n", file.Path, file.ID)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}

func (t *Task) runSetup(ctx context.Context, c *config.Config, layout confine.Layout, setup gate.Gate) (gate.Result, error) {
	result := gate.Result{Name: setup.Name, Status: gate.Failed, Log: t.dir.SetupLog(setup.Name)}
	log, err := gate.CreateLog(result.Log, c.User().Limits().Log.Bytes, [2]string{})
	if err != nil {
		return result, fmt.Errorf("create the log of %s: %w", setup.Name, err)
	}
	command := confine.Command{
		Args:    setup.Run,
		Dir:     setup.Dir,
		Env:     []string{"TASKR_PHASE=setup"},
		Stdout:  log,
		Stderr:  log,
		Timeout: cmp.Or(setup.Timeout, 30*time.Minute),

		EndsAtLimit: true,
	}
	if setup.Dir != "" && !statedir.Exists(filepath.Join(layout.Dir, setup.Dir)) {
		// The task may have removed it, and the agent must still be able to run.
		fmt.Fprintf(log, "taskr: its dir, %q, does not exist\n", setup.Dir)
		result.ExitCode = 1
		return result, log.Close()
	}
	box, err := c.Policy().Sandbox(layout)
	if err != nil {
		log.Close()
		return result, err
	}
	turn := c.User().Home().RerunLock("setup")
	outcome, runErr := launch.WithRoom(ctx, turn, t.report.Notice, func() (confine.Result, error) { return launch.Run(ctx, box, command) })
	result.ExitCode = outcome.ExitCode
	result.DurationMS = outcome.Duration.Milliseconds()
	result.Denials = outcome.Denials
	result.Limit = outcome.Overrun
	if outcome.Overrun.Limit != "" {
		result.Reason = "it hit " + outcome.Overrun.String()
		fmt.Fprintln(log, "taskr: ended for hitting", outcome.Overrun)
	} else if outcome.ExitCode == 0 {
		result.Status = gate.Passed
	}
	closeErr := log.Close()
	if runErr == nil && closeErr != nil {
		return result, fmt.Errorf("write the log of %s: %w", setup.Name, closeErr)
	}
	return result, runErr
}
