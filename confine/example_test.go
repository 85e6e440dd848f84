package confine_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/taskr-dev/taskr/confine"
)

func Example() {
	dir, _ := os.MkdirTemp("", "example-")
	defer os.RemoveAll(dir)
	_ = os.Mkdir(dir+"/work", 0o700)
	_ = os.WriteFile(dir+"/outside", []byte("secret"), 0o600)

	policy, err := confine.NewPolicy(confine.Request{Isolation: confine.Isolation(os.Getenv("TASKR_ISOLATION")), Environ: os.Environ()})
	if err != nil {
		log.Panic(err)
	}
	box, err := policy.Sandbox(confine.Layout{Dir: dir + "/work", Home: dir + "/home", State: dir + "/state"})
	if err != nil {
		log.Panic(err)
	}
	result, err := box.Run(context.Background(), confine.Command{
		Args: []string{"sh", "-c", "echo inside >file; cat file ../outside"}, Stdout: os.Stdout,
	})
	fmt.Println(result.ExitCode, err)
	// Output:
	// inside
	// 1 <nil>
}
