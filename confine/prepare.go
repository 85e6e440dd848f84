package confine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/taskr-dev/taskr/confine/internal/compat"
	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// prepare fills in the spec, writes the private home's files and starts the
// host's servers. Where two steps set one variable, the later wins.
func (r *run) prepare(networkCtx context.Context) error {
	r.spec = stage.Spec{
		Namespaces: r.policy.isolation == Full,
		ABI:        r.policy.abi,
		Limited:    r.limits != Limits{},
		Dir:        filepath.Join(r.layout.startDir(), r.command.Dir),
	}
	temp, err := r.tempDir()
	if err != nil {
		return err
	}
	r.spec.Temp = temp

	r.env = maps.Clone(r.policy.env)
	r.env["HOME"] = r.layout.homeDir()
	r.env["TMPDIR"] = temp
	r.env["PWD"] = r.spec.Dir
	if os.Geteuid() == 0 {
		compat.PrepareRoot(r.env)
	}

	view, err := r.addFileSystem()
	if err != nil {
		return err
	}
	r.runDir = filepath.Join(".taskr-runs", newSecret())
	r.onCleanUp(func() { r.home.removeAll(r.runDir) })
	if err := r.addNetwork(networkCtx); err != nil {
		return err
	}
	r.addJava(view)
	r.spec.Rules = view.rules
	r.spec.Mounts = view.mounts
	if !r.spec.Namespaces {
		r.broker = r.newBroker()
	}
	r.placeholders.define("run", "dir", r.runDir)
	r.placeholders.define("work", "dir", r.layout.startDir())

	replacer := r.placeholders.replacer()
	if err := r.addLayoutSettings(replacer); err != nil {
		return err
	}
	if err := r.addPrograms(); err != nil {
		return err
	}
	for i, service := range r.command.Services {
		if err := r.addService(i, service, replacer); err != nil {
			return err
		}
	}
	r.env.add(r.command.Env...)
	r.env = r.withSearchPaths(r.env, replacer)
	if err := r.quietNode(); err != nil {
		return err
	}
	r.spec.Env = r.env.list()
	r.spec.Args = commandLine(r.command, replacer)
	return nil
}

// tempDir returns the directory for TMPDIR. Without a private root it creates one.
func (r *run) tempDir() (string, error) {
	if r.spec.Namespaces {
		for _, dir := range stage.TempDirs {
			if r.policy.isPrivateTemp(dir) {
				return dir, nil
			}
		}
		return "/tmp", nil
	}
	// Not below the user's TMPDIR: a socket's path has room for only 107 bytes.
	dir, err := os.MkdirTemp("/tmp", "taskr-")
	if err != nil {
		return "", fmt.Errorf("create the sandbox's temporary directory: %w", err)
	}
	r.onCleanUp(func() { _ = stage.RemoveAll(dir) }) // the reaper does this too, if it gets to run
	return resolveExisting(dir), nil
}

func (r *run) addFileSystem() (*fileView, error) {
	view := &fileView{privateRoot: r.spec.Namespaces}
	for _, cache := range r.layout.Caches {
		if err := r.addCache(view, cache); err != nil {
			return nil, err
		}
	}
	r.sandbox.addPaths(view, r.spec.Temp)
	return view, nil
}

// addLayoutSettings sets the layout's variables and writes its files.
func (r *run) addLayoutSettings(placeholders *strings.Replacer) error {
	for _, variable := range r.layout.Env {
		r.env.add(placeholders.Replace(variable))
	}
	for name, content := range r.layout.Files {
		if err := r.home.writeFile(placeholders.Replace(name), placeholders.Replace(content)); err != nil {
			return err
		}
	}
	return nil
}

// withSearchPaths returns a copy of env in which the layout's directories come first.
func (r *run) withSearchPaths(env environment, placeholders *strings.Replacer) environment {
	env = maps.Clone(env)
	for name, dirs := range r.layout.SearchFirst {
		env.prepend(name, placeholders.Replace(strings.Join(dirs, ":")))
	}
	return env
}

// commandLine replaces placeholders in a command's Options, and never in its Args.
func commandLine(c Command, placeholders *strings.Replacer) []string {
	line := []string{c.Args[0]}
	for _, option := range c.Options {
		line = append(line, placeholders.Replace(option))
	}
	return append(line, c.Args[1:]...)
}

// addService gives a service its port and its data directory. The variables
// that it sets reach the command, and the services that come after it.
func (r *run) addService(index int, s Service, placeholders *strings.Replacer) error {
	port, err := r.freePort()
	if err != nil {
		return fmt.Errorf("find a port for the service %s: %w", s.Name, err)
	}
	dataDir := filepath.Join(r.spec.Temp, fmt.Sprintf("service-%d", index))
	private := environment{"PORT": strconv.Itoa(port), "DATA_DIR": dataDir}

	r.env[portVariable(s.Name)] = private["PORT"]
	for name, value := range s.Env {
		r.env[name] = os.Expand(value, func(key string) string { return cmp.Or(private[key], "$"+key) })
	}
	env := r.withSearchPaths(r.env, placeholders)
	maps.Copy(env, private)
	r.spec.Services = append(r.spec.Services, stage.Service{
		Name:    s.Name,
		Args:    s.Args,
		Env:     env.list(),
		DataDir: dataDir,
		Ready:   s.Ready,
		Timeout: cmp.Or(s.Timeout, time.Minute),
	})
	return nil
}

// portVariable returns TASKR_MY_DB_PORT for the service my-db.
func portVariable(service string) string {
	name := strings.NewReplacer("-", "_", ".", "_").Replace(service)
	return fmt.Sprintf("TASKR_%s_PORT", strings.ToUpper(name))
}
