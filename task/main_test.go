package task_test

import (
	"context"
	"os"
	"testing"

	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/confine/guardtest"
)

// The package's behaviour is specified in cmd/taskr, on the real binary.
func TestMain(m *testing.M) {
	_, err := confine.Doctor(context.Background(), confine.Isolation(os.Getenv("TASKR_ISOLATION")))
	guardtest.SkipExamples(err)
	m.Run()
}
