package attempt

import (
	"context"
	"net/http"
	"os"
	"slices"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/channel"
	"github.com/taskr-dev/taskr/task/internal/gatedir"
	"github.com/taskr-dev/taskr/task/internal/problem"
)

// An adviser gives a working agent the verdict on its files. That is only advice:
// it stores no pass and leaves the task's state alone, so asking until a flaky gate passes gains nothing.
type adviser struct {
	loop *loop
	name string
	// gates reports no progress, since the task's phase is still the agent's.
	gates *gatedir.Pool
}

// openChannel makes `taskr gate` work in a sandbox. Call closeChannel once that has ended.
func (l *loop) openChannel(layout *confine.Layout) (closeChannel func()) {
	shown := l.runner.Gates
	a := adviser{loop: l, name: l.task.Record().Name, gates: &gatedir.Pool{Repo: shown.Repo, Dir: shown.Dir, User: shown.User}}
	server := channel.NewServer(a.check)
	layout.Handlers = map[string]http.Handler{"channel": server}
	layout.Env = append(slices.Clip(layout.Env), channel.Variable+"={{channel.url}}")
	if l.lacksProgram() {
		layout.Programs = map[string]string{"taskr": l.runner.Program}
	}
	return server.Close
}

// lacksProgram reports whether the sandbox's PATH has no taskr, or another one than the runner's.
func (l *loop) lacksProgram() bool {
	own, err := os.Stat(l.runner.Program)
	if err != nil {
		return false // there is none to offer
	}
	path, err := l.config.Policy().LookPath("taskr")
	if err != nil {
		return true
	}
	found, err := os.Stat(path)
	return err != nil || !os.SameFile(own, found)
}

// check runs beside the loop, so it opens the task for itself. The settings are those of the run.
func (a adviser) check(ctx context.Context, gates []string) (gate.Verdict, error) {
	defer a.loop.monitor.excuseSilence()()
	c := a.loop.config
	if a.loop.work.NoGates {
		return gate.Verdict{}, problem.Usage("this run was started with --no-gates", "go on without a verdict")
	}
	if _, err := c.Gates().Select(gates, gate.OnTask); err != nil {
		return gate.Verdict{}, problem.Usage(err.Error(), problem.HintOf(err))
	}
	task, err := a.loop.runner.Tasks.Open(ctx, a.name)
	if err != nil {
		return gate.Verdict{}, err
	}
	defer task.Close()
	files, err := task.CurrentFiles(ctx)
	if err != nil {
		return gate.Verdict{}, err
	}
	subject := gatedir.TaskSubject(task.Record())
	subject.Tree = files.Tree
	dir := a.gates.ForTask(task.Dir(), task.Objects())
	defer dir.Close()
	return dir.Check(ctx, c, subject, gatedir.Options{Gates: gates, Occasion: gate.OnTask, Advisory: true})
}
