package channel

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/taskr-dev/taskr/gate"
	"github.com/taskr-dev/taskr/task/internal/problem"
)

// Ask is the agent's side. The verdict's logs are copies, in a new temporary directory.
// Waiting, unless nil, is called if another request comes first.
func Ask(ctx context.Context, address string, gates []string, waiting func()) (gate.Verdict, error) {
	answer, err := send(ctx, address, gates, waiting)
	switch {
	case ctx.Err() != nil:
		return gate.Verdict{}, ctx.Err()
	case err != nil:
		const hint = "run the gate's command yourself; the gates still run when the agent ends"
		return gate.Verdict{}, problem.Failure("ask the taskr outside the sandbox for a verdict: "+err.Error(), hint)
	case answer.IsUsage:
		return gate.Verdict{}, problem.Usage(answer.Problem, answer.Hint)
	case answer.Problem != "":
		return gate.Verdict{}, problem.Failure(answer.Problem, answer.Hint)
	}
	if err := answer.saveLogs(); err != nil {
		return gate.Verdict{}, fmt.Errorf("save the gates' logs: %w", err)
	}
	return answer.Verdict, nil
}

func send(ctx context.Context, address string, gates []string, waiting func()) (reply, error) {
	var names strings.Builder
	for _, name := range gates {
		names.WriteString(name + "\n")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(names.String()))
	if err != nil {
		return reply{}, err
	}
	direct := &http.Transport{DisableKeepAlives: true}
	response, err := direct.RoundTrip(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return reply{}, fmt.Errorf("it answered %s", response.Status)
	}
	replies := json.NewDecoder(response.Body)
	for {
		var answer reply
		if err := replies.Decode(&answer); err != nil || !answer.Waiting {
			return answer, err
		}
		if waiting != nil {
			waiting()
		}
	}
}

func (r *reply) saveLogs() error {
	if len(r.Logs) == 0 {
		return nil
	}
	dir, err := os.MkdirTemp("", "taskr-gate-")
	if err != nil {
		return err
	}
	for _, result := range r.results() {
		text, found := r.Logs[result.Name]
		if !found {
			continue
		}
		result.Log = filepath.Join(dir, filepath.Base(result.Name)+".log")
		if err := os.WriteFile(result.Log, text, 0o600); err != nil {
			return err
		}
	}
	return nil
}
