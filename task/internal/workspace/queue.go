package workspace

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/taskr-dev/taskr/task/internal/lock"
	"github.com/taskr-dev/taskr/task/internal/record"
	"github.com/taskr-dev/taskr/task/internal/statedir"
)

// Queue shows other processes the tasks that a batch has yet to finish, of which
// most do not exist yet. Each has a ticket, and whoever stops the task takes that away.
type Queue struct {
	dir  string
	held *lock.Held
	// added does not change once the tasks run.
	added map[string]bool
}

type ticket struct {
	Name, Prompt string
	Added        time.Time
}

// NewQueue returns an empty one, which must be closed. It deletes those of batches that were killed.
func (s *Store) NewQueue() (*Queue, error) {
	left, _ := statedir.Children(s.Dir.Queues()) // if that fails, so does the rest
	for _, dir := range left {
		if !s.Dir.QueueLock(dir).IsHeld() {
			os.RemoveAll(dir)
		}
	}
	q := &Queue{dir: filepath.Join(s.Dir.Queues(), rand.Text()), added: map[string]bool{}}
	var err error
	q.held, err = s.Dir.QueueLock(q.dir).Try()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(q.dir, 0o700); err != nil {
		q.Close()
		return nil, fmt.Errorf("make the batch's queue: %w", err)
	}
	return q, nil
}

func ticketPath(queue, name string) string { return filepath.Join(queue, statedir.TaskID(name)) }

// Add gives a task its ticket.
func (q *Queue) Add(name, prompt string) error {
	data, err := json.Marshal(ticket{Name: name, Prompt: prompt, Added: time.Now().UTC()})
	if err != nil {
		return fmt.Errorf("queue %s: %w", name, err)
	}
	q.added[name] = true
	return statedir.WriteFile(ticketPath(q.dir, name), data, 0o600)
}

// WasStopped reports whether somebody has taken a task's ticket away.
func (q *Queue) WasStopped(name string) bool {
	return q.added[name] && statedir.IsGone(ticketPath(q.dir, name))
}

// Remove says that the batch has finished with a task.
func (q *Queue) Remove(name string) { os.Remove(ticketPath(q.dir, name)) }

// Close ends the queue.
func (q *Queue) Close() {
	os.RemoveAll(q.dir) // what is left counts for nothing without the lock
	q.held.Release()
}

// liveQueues returns the directories of the batches that are under way.
func (s *Store) liveQueues() []string {
	dirs, _ := statedir.Children(s.Dir.Queues()) // what cannot be listed has none
	return slices.DeleteFunc(dirs, func(dir string) bool { return !s.Dir.QueueLock(dir).IsHeld() })
}

// IsQueued reports whether a batch has yet to finish a task.
func (s *Store) IsQueued(name string) bool {
	return slices.ContainsFunc(s.liveQueues(), func(dir string) bool { return statedir.Exists(ticketPath(dir, name)) })
}

// Tickets returns the paths of all tickets, which change whenever a task enters or leaves a queue.
func (s *Store) Tickets() []string {
	var all []string
	for _, dir := range s.liveQueues() {
		paths, _ := statedir.Children(dir) // the batch may just have ended
		all = append(all, paths...)
	}
	return all
}

func (s *Store) dequeue(name string) error {
	for _, dir := range s.liveQueues() {
		if err := os.Remove(ticketPath(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("take %s out of its batch: %w", name, err)
		}
	}
	return nil
}

// AwaitBatches returns once no batch is under way.
func (s *Store) AwaitBatches(ctx context.Context) error {
	return lock.Await(ctx, "`taskr batch`", s.Events.Notice, func() bool { return len(s.liveQueues()) == 0 })
}

// Queued describes the tasks that wait for their turn, in their order. One that does not exist yet has only a name and a prompt.
func (s *Store) Queued() []Status {
	var all []Status
	for _, path := range s.Tickets() {
		if status, isFound := s.readTicket(path); isFound {
			all = append(all, status)
		}
	}
	slices.SortStableFunc(all, func(a, b Status) int { return a.Record.Created.Compare(b.Record.Created) })
	return all
}

// ShowQueued describes a task as [Store.Queued] does, if it has a ticket.
func (s *Store) ShowQueued(name string) (status Status, isFound bool) {
	for _, dir := range s.liveQueues() {
		if status, isFound := s.readTicket(ticketPath(dir, name)); isFound {
			return status, true
		}
	}
	return Status{}, false
}

func (s *Store) readTicket(path string) (status Status, isFound bool) {
	var t ticket
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &t) != nil {
		return Status{}, false
	}
	r := record.Placeholder(t.Name)
	r.Prompt = t.Prompt
	r.Created = t.Added
	return Status{Record: r, IsQueued: true}, true
}

// WithQueued marks those of some tasks that wait for their turn, and adds the queued ones that are not among them.
func WithQueued(tasks, queued []Status) []Status {
	places := map[string]int{}
	for i, status := range tasks {
		places[status.Record.Name] = i
	}
	for _, status := range queued {
		i, exists := places[status.Record.Name]
		if !exists {
			places[status.Record.Name] = len(tasks)
			tasks = append(tasks, status)
		} else if tasks[i].Record.State != record.Running {
			tasks[i].IsQueued = true
		}
	}
	return tasks
}
