package etcd

import (
	"context"
	"sync"
)

// queues lines up the goroutines of this process that want the same lock, so
// that only one at a time bothers etcd.
type queues struct {
	mu     sync.Mutex
	byName map[string]*queue
}

type queue struct {
	turn    chan struct{} // full while someone has the turn; senders are served in order
	members int           // whoever has the turn or waits for it
}

// wait returns when it is the caller's turn, which lasts until it calls done.
func (qs *queues) wait(ctx context.Context, name string) (done func(), err error) {
	q := qs.join(name)
	select {
	case q.turn <- struct{}{}:
		return func() {
			<-q.turn
			qs.leave(name, q)
		}, nil
	case <-ctx.Done():
		qs.leave(name, q)
		return nil, context.Cause(ctx)
	}
}

func (qs *queues) join(name string) *queue {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if qs.byName == nil {
		qs.byName = map[string]*queue{}
	}
	q := qs.byName[name]
	if q == nil {
		q = &queue{turn: make(chan struct{}, 1)}
		qs.byName[name] = q
	}
	q.members++
	return q
}

func (qs *queues) leave(name string, q *queue) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q.members--; q.members == 0 {
		delete(qs.byName, name)
	}
}
