package confine

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/taskr-dev/taskr/confine/internal/proxy"
)

// addHandlers serves the layout's handlers, and defines their placeholders.
func (r *run) addHandlers(ctx context.Context) error {
	for name, handler := range r.layout.Handlers {
		local := proxy.Local{Handler: handler, Secret: newSecret()}
		port, err := r.serve(ctx, local.Serve)
		if err != nil {
			return fmt.Errorf("serve %s to the sandbox: %w", name, err)
		}
		r.placeholders.define(name, "url", fmt.Sprintf("http://%s/%s", localAddress(port), local.Secret))
	}
	return nil
}

// addPrograms links the layout's programs into a directory of the run's, and puts that first on PATH.
func (r *run) addPrograms() error {
	if len(r.layout.Programs) == 0 {
		return nil
	}
	dir := filepath.Join(r.runDir, "bin")
	for name, path := range r.layout.Programs {
		if err := r.home.symlink(path, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	r.env["PATH"] = r.home.path(dir) + ":" + r.env["PATH"]
	return nil
}
