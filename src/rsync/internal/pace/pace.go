// Package pace bounds how much work is under way at once, without letting work
// that hangs keep other work out.
package pace

import (
	"context"
	"sync"
	"time"
)

// Gate admits callers in order. One that stays longer than the lapse is waiting
// for somebody else, and no longer counts.
type Gate struct {
	places chan struct{}
	lapse  time.Duration

	mu     sync.Mutex
	queued int
	// empty is closed while nobody is queued.
	empty chan struct{}
}

// NewGate returns a gate for size callers.
func NewGate(size int, lapse time.Duration) *Gate {
	g := &Gate{places: make(chan struct{}, size), lapse: lapse, empty: make(chan struct{})}
	close(g.empty)
	return g
}

// Enter waits for a place, or until ctx ends.
func (g *Gate) Enter(ctx context.Context) (leave func()) {
	select {
	case g.places <- struct{}{}:
	default:
		g.queue(1)
		defer g.queue(-1)
		select {
		case g.places <- struct{}{}:
		case <-ctx.Done():
			return func() {}
		}
	}
	lapse := time.AfterFunc(g.lapse, func() { <-g.places })
	return func() {
		if lapse.Stop() {
			<-g.places
		}
	}
}

func (g *Gate) queue(change int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.queued == 0 {
		g.empty = make(chan struct{})
	}
	if g.queued += change; g.queued == 0 {
		close(g.empty)
	}
}

// Yield waits until nobody is queued, but no longer than patience or ctx.
func (g *Gate) Yield(ctx context.Context, patience time.Duration) {
	g.mu.Lock()
	empty := g.empty
	g.mu.Unlock()
	select {
	case <-empty:
	case <-time.After(patience):
	case <-ctx.Done():
	}
}
