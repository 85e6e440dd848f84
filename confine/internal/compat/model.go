package compat

import (
	"net/http"
	"strconv"
	"sync"
	"time"
)

// How long a model may refuse, with no success in between, before retrying counts as futile.
const (
	// maxLasting is for a rejected key and a host that cannot be reached.
	maxLasting = 3
	// A rate limit or an overload passes. The count is for a client that never pauses.
	maxPassing     = 100
	maxPassingTime = 5 * time.Minute
)

// ModelWatcher follows the answers of an agent's model. Agents retry a rejected
// key or an unreachable host for minutes, and some a rate limit for ever. The
// watcher cuts that wait short.
type ModelWatcher struct {
	// GiveUp, if set, is called once retrying is futile.
	GiveUp func()

	mu          sync.Mutex
	lastRefusal int
	lastError   string
	lasting     int
	passing     int
	// deadline is when the passing refusals have gone on for too long.
	deadline time.Time
	// alarm ends a wait that the model has asked for, and that goes past the deadline.
	alarm *time.Timer
}

// Answered records the status and the headers of one answer.
func (w *ModelWatcher) Answered(status int, header http.Header) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		w.lastError = ""
		w.refusedForGood(status)
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		w.lastError = ""
		w.refusedForNow(status, retryTime(header))
	case status < http.StatusMultipleChoices:
		w.lastRefusal = 0
		w.lastError = ""
		w.lasting = 0
		w.passing = 0
		w.stopAlarm()
	}
}

// Unreachable records a request that got no answer. It counts as a refusal with status 502.
func (w *ModelWatcher) Unreachable(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastError = err.Error()
	w.refusedForGood(http.StatusBadGateway)
}

func (w *ModelWatcher) refusedForGood(status int) {
	w.lastRefusal = status
	w.lasting++
	if w.lasting >= maxLasting {
		w.giveUp()
	}
}

func (w *ModelWatcher) refusedForNow(status int, retry time.Time) {
	w.lastRefusal = status
	if w.passing == 0 {
		w.deadline = time.Now().Add(maxPassingTime)
	}
	w.passing++
	switch {
	case w.passing >= maxPassing, time.Now().After(w.deadline):
		w.giveUp()
	// Silence alone is no sign of waiting: the agent may have done without the answer, and be running a command.
	case retry.After(w.deadline) && w.alarm == nil:
		w.alarm = time.AfterFunc(time.Until(w.deadline), w.giveUp)
	}
}

// retryTime returns when an answer says to try again, or a time that has passed.
func retryTime(header http.Header) time.Time {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(text, 10, 32); err == nil {
		return time.Now().Add(time.Duration(seconds) * time.Second)
	}
	if date, err := http.ParseTime(text); err == nil {
		return date
	}
	return time.Time{}
}

func (w *ModelWatcher) giveUp() {
	if w.GiveUp != nil {
		w.GiveUp()
	}
}

func (w *ModelWatcher) stopAlarm() {
	if w.alarm != nil {
		w.alarm.Stop()
		w.alarm = nil
	}
}

// Finish ends the watch. It returns the status of the latest refusal, or 0 if a
// request has succeeded since, and the cause if the model could not be reached.
func (w *ModelWatcher) Finish() (status int, cause string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopAlarm()
	return w.lastRefusal, w.lastError
}
