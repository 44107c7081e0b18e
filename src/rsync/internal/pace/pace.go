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
	lapse := time.AfterFunc(g.lapse, func() {
		runtime.Gosched() // it may only be waiting for a core, and then more would not help
		<-g.places
	})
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

// Pulse remembers when something last happened.
type Pulse struct{ last atomic.Pointer[time.Time] }

// Beat records that it has.
func (p *Pulse) Beat() { p.last.Store(new(time.Now())) }

// Lull waits until there has been no beat for a while, or ctx ends.
func (p *Pulse) Lull(ctx context.Context, while time.Duration) {
	for rest := while; rest > 0 && ctx.Err() == nil; {
		select {
		case <-time.After(rest):
		case <-ctx.Done():
		}
		if rest = 0; p.last.Load() != nil {
			rest = while - time.Since(*p.last.Load())
		}
	}
}
