// Package pace bounds how much work is under way at once, without letting work
// that hangs keep other work out.
package pace

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Gate admits callers in order. One that stays longer than the lapse is waiting
// for somebody else, and no longer counts.
type Gate struct {
	places chan struct{}
	lapse  time.Duration
	// left is how long after made a caller last left.
	made time.Time
	left atomic.Int64

	mu     sync.Mutex
	queued int
	// empty is closed while nobody is queued.
	empty chan struct{}
}

// NewGate returns a gate for size callers.
func NewGate(size int, lapse time.Duration) *Gate {
	g := &Gate{places: make(chan struct{}, size), lapse: lapse, made: time.Now(), empty: make(chan struct{})}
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
	lapse := time.AfterFunc(g.lapse, func() {
		runtime.Gosched() // it may only be waiting for a core, and then more would not help
		<-g.places
	})
	return func() {
		g.left.Store(int64(time.Since(g.made)))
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

// Lull waits until nobody has left for a while, or ctx ends.
func (g *Gate) Lull(ctx context.Context, while time.Duration) {
	for rest := while; rest > 0 && ctx.Err() == nil; rest = while - (time.Since(g.made) - time.Duration(g.left.Load())) {
		select {
		case <-time.After(rest):
		case <-ctx.Done():
		}
	}
}
