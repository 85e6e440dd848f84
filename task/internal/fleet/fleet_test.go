package fleet

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/settings"
)

func TestNoMoreThanJobsRunAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var over atomic.Int32
		run := func(context.Context, int) (Ending, error) {
			time.Sleep(time.Minute)
			return Done, nil
		}
		fleet := Fleet{Jobs: 2}
		err := fleet.Run(t.Context(), []string{"a", "b", "c", "d", "e"}, run, func(int) { over.Add(1) })
		if err != nil || over.Load() != 5 || time.Since(began) != 3*time.Minute {
			t.Errorf("%d were over after %s, with %v", over.Load(), time.Since(began), err)
		}
	})
}

func TestARateLimitPausesEverLongerAndThenGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var times []time.Duration
		run := func(context.Context, int) (Ending, error) {
			times = append(times, time.Since(began)/time.Second)
			return RateLimited, nil
		}
		fleet := Fleet{Jobs: 1, Pause: time.Second}
		if err := fleet.Run(t.Context(), []string{"a"}, run, func(int) {}); err != nil {
			t.Fatal(err)
		}
		if want := []time.Duration{0, 1, 3, 7, 15, 31, 63, 127}; !reflect.DeepEqual(times, want) {
			t.Errorf("it ran after %d seconds, not %d", times, want)
		}
	})
}

func TestAnErrorStopsTheOthers(t *testing.T) {
	fatal := errors.New("cannot confine")
	run := func(ctx context.Context, i int) (Ending, error) {
		if i == 0 {
			return Done, fatal
		}
		<-ctx.Done()
		return Done, nil
	}
	fleet := Fleet{Jobs: 2}
	if err := fleet.Run(t.Context(), []string{"a", "b"}, run, func(int) {}); !errors.Is(err, fatal) {
		t.Errorf("got %v", err)
	}
}

func TestChangesSince(t *testing.T) {
	first := Table{File: "/tasks.toml", Task: settings.BatchTask{Prompt: "first"}}
	edited := Table{File: "/tasks.toml", Task: settings.BatchTask{Prompt: "second"}}
	ran := record.Record{State: record.Unchecked, Prompt: "first", Entry: first.Entry(), Attempts: 1}
	agentFailed := ran
	agentFailed.AgentOwesWork = true
	followedUp := ran
	followedUp.FollowUps = []string{"second"}
	followedUp.Entry = edited.Entry()

	for _, row := range []struct {
		name   string
		table  Table
		record record.Record
		want   Changes
	}{
		{"finished work only needs its gates", first, ran, Changes{OnlyGates: true}},
		{"work that failed is done again", first, agentFailed, Changes{}},
		{"an edited prompt is a follow-up", edited, ran, Changes{Prompt: "second"}},
		{"but only once", edited, followedUp, Changes{OnlyGates: true}},
		{"an edit that is taken back is one too", first, followedUp, Changes{Prompt: "first"}},
	} {
		if got := row.table.ChangesSince(row.record); !reflect.DeepEqual(got, row.want) {
			t.Errorf("%s: got %+v", row.name, got)
		}
	}
}

func TestAConflictDoesNotExcuseTheAgent(t *testing.T) {
	finished := record.Record{State: record.Conflicted, Attempts: 1}
	if !(Table{}).IsDone(finished) {
		t.Error("a task that only needs a sync is run again")
	}
	interrupted := record.Record{State: record.Conflicted, AgentOwesWork: true}
	if (Table{}).IsDone(interrupted) {
		t.Error("a task whose agent never finished counts as done")
	}
}
