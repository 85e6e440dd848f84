package confine_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/taskr-dev/taskr/confine"
)

// The command can use its own directory, but cannot read the file beside it.
func Example() {
	dir, err := os.MkdirTemp("", "example-")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	layout := confine.Layout{
		Dir:   filepath.Join(dir, "work"),
		Home:  filepath.Join(dir, "home"),
		State: filepath.Join(dir, "state"),
	}
	if err := os.Mkdir(layout.Dir, 0o700); err != nil {
		log.Panic(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "outside"), []byte("secret"), 0o600); err != nil {
		log.Panic(err)
	}

	policy, err := confine.NewPolicy(confine.Request{
		Isolation: confine.Isolation(os.Getenv("TASKR_ISOLATION")),
		Environ:   os.Environ(),
	})
	if err != nil {
		log.Panic(err)
	}
	sandbox, err := policy.Sandbox(layout)
	if err != nil {
		log.Panic(err)
	}
	result, err := sandbox.Run(context.Background(), confine.Command{
		Args:   []string{"sh", "-c", "echo inside >file; cat file ../outside"},
		Stdout: os.Stdout,
	})
	fmt.Println(result.ExitCode, err)
	// Output:
	// inside
	// 1 <nil>
}
