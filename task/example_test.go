package task_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/taskr-dev/taskr/task"
)

func Example() {
	dir, _ := os.MkdirTemp("", "example-")
	defer os.RemoveAll(dir)
	_ = exec.Command("sh", "-c", `git init -b main "$0" && git -C "$0" -c user.name=Test -c user.email=test@example.com -c commit.gpgSign=false commit --allow-empty -m first`, dir+"/repo").Run()
	_ = os.WriteFile(dir+"/repo/taskr.toml", []byte("[gates.test]\nrun = 'grep hello greeting'\n"), 0o644)

	project, err := task.Open(task.Options{Dir: dir + "/repo", Environ: append(os.Environ(), "TASKR_HOME="+dir+"/state")})
	if err != nil {
		log.Panic(err)
	}
	ctx := context.Background()
	status, err := project.Start(ctx, "greet", task.StartOptions{Work: task.Work{Command: []string{"sh", "-c", "echo hello >greeting"}}})
	if err != nil {
		log.Panic(err)
	}
	landings, err := project.Merge(ctx, []string{"greet"}, task.MergeOptions{})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(status.State, "and landed on", landings[0].Into)
	// Output: passed and landed on main
}
