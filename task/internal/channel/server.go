package channel

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/problem"
)

// Limits, in bytes.
const (
	maxRequest = 16 << 10
	maxLog     = 1 << 20
)

// Check gives the verdict of some gates, or of those for tasks if none is named. The names are untrusted.
type Check func(ctx context.Context, gates []string) (gate.Verdict, error)

// Server is the supervising side. It answers one request at a time.
type Server struct {
	check Check
	// turn is full while a request is being answered, and for good after Close.
	turn chan struct{}
}

// NewServer returns a server that must be closed.
func NewServer(check Check) *Server { return &Server{check: check, turn: make(chan struct{}, 1)} }

// Close waits for the check that is under way, which ends with its request. No other begins.
func (s *Server) Close() { s.turn <- struct{}{} }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	names, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil || r.Method != http.MethodPost || r.URL.RawQuery != "" {
		http.Error(w, "taskr: the channel takes a POST with the names of gates, and nothing else", http.StatusBadRequest)
		return
	}
	send := func(message reply) {
		// The agent need not wait for it.
		_ = json.NewEncoder(w).Encode(message)
		_ = http.NewResponseController(w).Flush()
	}
	if len(s.turn) > 0 {
		send(reply{Waiting: true})
	}
	var gates []string
	for line := range strings.Lines(string(names)) {
		gates = append(gates, strings.TrimRight(line, "\r\n"))
	}
	send(s.answer(r.Context(), gates))
}

func (s *Server) answer(ctx context.Context, gates []string) reply {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return reply{Problem: ctx.Err().Error()}
	}
	verdict, err := s.check(ctx, gates)
	if err != nil {
		own, isOwn := errors.AsType[*problem.Error](err)
		return reply{Problem: err.Error(), Hint: problem.HintOf(err), IsUsage: isOwn && own.Kind == problem.KindUsage}
	}

	answer := reply{Verdict: verdict, Logs: map[string][]byte{}}
	for _, result := range answer.results() {
		// A stored pass may come from the user's own files, so its log is not the agent's to read.
		if result.Log != "" && !result.Cached {
			answer.Logs[result.Name] = []byte(gate.Tail(result.Log, maxLog))
		}
		result.Log = ""
	}
	return answer
}
