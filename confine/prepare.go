package confine

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/taskr-dev/taskr/confine/internal/broker"
	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// A run is the host's side of one command.
type run struct {
	*Sandbox
	Command
	spec     stage.Spec
	env      environment
	tokens   []string // pairs of placeholder and value
	ownDir   string   // below Home
	cleanups []func()

	control, dial stage.Channel
	dialing       sync.Mutex
	broker        *broker.Broker
	servers       map[int]server // by port, while they wait for the runner's listener
	hostPorts     []int
	giveUp        context.CancelFunc

	mu       sync.Mutex
	result   Result
	refusals int
}

func newSecret() string { return strings.ToLower(rand.Text()) }

func (r *run) cleanUp() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

// prepare fills in the spec.
func (r *run) prepare(ctx context.Context) error {
	p := r.policy
	r.spec = stage.Spec{Namespaces: p.isolation == Full, ABI: p.abi, Temp: "/tmp", Dir: filepath.Join(cmp.Or(r.layout.Alias, r.layout.Dir), r.Dir)}
	if i := slices.IndexFunc(stage.TempDirs, p.private); i >= 0 {
		r.spec.Temp = stage.TempDirs[i]
	}
	if !r.spec.Namespaces {
		// Not the user's TMPDIR: a socket's path has room for only 107 bytes.
		temp, err := os.MkdirTemp("/tmp", "taskr-")
		if err != nil {
			return err
		}
		r.spec.Temp = settled(temp)
		r.cleanups = append(r.cleanups, func() { _ = stage.RemoveAll(temp) })
	}
	r.env = maps.Clone(p.env)
	r.env["HOME"], r.env["TMPDIR"], r.env["PWD"] = r.layout.Home, r.spec.Temp, r.spec.Dir
	// Java reads neither variable.
	r.env.extend("JAVA_TOOL_OPTIONS", fmt.Sprintf(`-Duser.home="%s" -Djava.io.tmpdir=%s`, r.layout.Home, r.spec.Temp))
	if err := r.addCaches(); err != nil {
		return err
	}
	r.expose(&r.spec)
	r.ownDir = ".taskr-runs/" + newSecret()
	r.cleanups = append(r.cleanups, func() {
		if root, err := os.OpenRoot(r.layout.Home); err == nil {
			_ = root.RemoveAll(r.ownDir)
			root.Close()
		}
	})
	if err := r.addNetwork(ctx); err != nil {
		return err
	}
	fill := strings.NewReplacer(append(r.tokens, "{{run.dir}}", r.ownDir, bracesPlaceholder, "{{")...).Replace
	for _, variable := range r.layout.Env {
		r.env.add([]string{fill(variable)})
	}
	for name, content := range r.layout.Files {
		if err := r.writeHome(fill(name), fill(content)); err != nil {
			return err
		}
	}
	r.spec.Args = []string{r.Args[0]}
	for _, option := range r.Options {
		r.spec.Args = append(r.spec.Args, fill(option))
	}
	r.spec.Args = append(r.spec.Args, r.Args[1:]...)
	if err := r.addServices(); err != nil {
		return err
	}
	r.env.add(r.Env)
	r.spec.Env = r.env.list()
	return nil
}

func (r *run) addServices() error {
	for i, s := range r.Services {
		port, err := r.freePort()
		if err != nil {
			return err
		}
		own := environment{"PORT": strconv.Itoa(port), "DATA_DIR": fmt.Sprint(r.spec.Temp, "/service-", i)}
		r.env["TASKR_"+strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(s.Name))+"_PORT"] = own["PORT"]
		for name, value := range s.Env {
			r.env[name] = os.Expand(value, func(key string) string { return cmp.Or(own[key], "$"+key) })
		}
		env := maps.Clone(r.env)
		maps.Copy(env, own)
		r.spec.Services = append(r.spec.Services, stage.Service{
			Name: s.Name, Args: s.Args, Ready: s.Ready, Env: env.list(), Data: own["DATA_DIR"], Timeout: cmp.Or(s.Timeout, time.Minute),
		})
	}
	return nil
}
