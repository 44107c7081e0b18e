package recommend

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"emco/src/internal/store"
)

const (
	// atOnce is how many jobs one process runs together.
	atOnce = 2
	// scanEvery is how often jobs are looked for that another process, or an outage, has left.
	scanEvery = time.Minute
)

// queue holds the jobs that requests to this process have created or deleted.
type queue struct {
	mu    sync.Mutex
	keys  []store.Key
	wake  chan struct{}
	slots chan struct{} // has an element for each running job
}

func newQueue() *queue {
	return &queue{wake: make(chan struct{}, 1), slots: make(chan struct{}, atOnce)}
}

func (q *queue) add(key store.Key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.keys = append(q.keys, key)
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) take() (keys []store.Key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	keys, q.keys = q.keys, nil
	return keys
}

// Run works on the jobs until ctx ends.
func (s *Service) Run(ctx context.Context) {
	workers, done := map[store.Key]int{}, make(chan store.Key)
	start := func(key store.Key) {
		workers[key]++
		go func() {
			err := s.db.InTurn(ctx, []store.Key{key}, func(ctx context.Context) error { return s.work(ctx, key) })
			if err != nil && ctx.Err() == nil {
				slog.Warn("a policy recommendation will be tried again", "job", key, "error", err)
			}
			done <- key
		}()
	}
	finish := func(key store.Key) {
		if workers[key]--; workers[key] == 0 {
			delete(workers, key)
		}
	}
	for scan := time.After(0); ; {
		select {
		case <-scan:
			pending, err := s.db.Referrers(ctx, pendingTag)
			if err != nil && ctx.Err() == nil {
				slog.Warn("cannot look for unfinished policy recommendations", "error", err)
			}
			for _, reference := range pending {
				if key := jobOf(reference.From); workers[key] == 0 {
					start(key)
				}
			}
			scan = time.After(scanEvery)
		case <-s.queue.wake:
			for _, key := range s.queue.take() {
				start(key) // also behind a worker, which may have the name's last job
			}
		case key := <-done:
			finish(key)
		case <-ctx.Done():
			for len(workers) > 0 {
				finish(<-done)
			}
			return
		}
	}
}
