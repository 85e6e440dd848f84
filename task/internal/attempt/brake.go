package attempt

import (
	"io"
	"sync"
	"time"
)

// timeToFinish is how long an agent whose tokens are used up may go on after its model's last answer.
const timeToFinish = 5 * time.Second

// A brake ends an agent whose tokens are used up. The answer that used them may be its last, so it
// is stopped only when it asks the model again, or has not ended by itself in timeToFinish.
type brake struct {
	// meter counts the tokens of one answer.
	meter func() io.WriteCloser
	stop  func()

	mu          sync.Mutex
	isOn        bool
	openAnswers int
	timer       *time.Timer
}

// engage says that the tokens are used up.
func (b *brake) engage() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.isOn = true
	b.startTimer()
}

// startTimer needs the lock.
func (b *brake) startTimer() {
	if b.isOn && b.openAnswers == 0 && b.timer == nil {
		b.timer = time.AfterFunc(timeToFinish, b.stop)
	}
}

func (b *brake) Admit() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isOn {
		b.stop()
	}
	return !b.isOn
}

func (b *brake) Answer() io.WriteCloser {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.openAnswers++
	return openAnswer{WriteCloser: b.meter(), brake: b}
}

type openAnswer struct {
	io.WriteCloser
	brake *brake
}

func (a openAnswer) Close() error {
	err := a.WriteCloser.Close()
	a.brake.mu.Lock()
	defer a.brake.mu.Unlock()
	a.brake.openAnswers--
	a.brake.startTimer()
	return err
}
