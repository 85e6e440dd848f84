package channel

import (
	"context"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/taskr-dev/taskr/gate"
)

func TestSecondRequestIsToldThatItWaits(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	begun := make(chan struct{})
	told := make(chan struct{})
	server := httptest.NewServer(NewServer(func(ctx context.Context, gates []string) (gate.Verdict, error) {
		if gates[0] == "slow" {
			close(begun)
			select {
			case <-told:
			case <-ctx.Done():
			}
		}
		return gate.Verdict{Passed: true}, nil
	}))
	defer server.Close()

	first := make(chan error)
	go func() {
		_, err := Ask(ctx, server.URL, []string{"slow"}, func() { t.Error("the first request waits") })
		first <- err
	}()
	<-begun
	verdict, err := Ask(ctx, server.URL, []string{"quick"}, func() { close(told) })
	if err != nil || !verdict.Passed {
		t.Errorf("got %+v, %v", verdict, err)
	}
	if err := <-first; err != nil {
		t.Error(err)
	}
}
