package pace

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// The clock of these tests is synctest's.

func TestACallerWaitsUntilAnotherLeavesOrLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := NewGate(2, time.Minute), time.Now()
		first, second := g.Enter(t.Context()), g.Enter(t.Context())
		time.AfterFunc(time.Second, first)
		g.Enter(t.Context())
		assert.Equal(t, time.Second, time.Since(start))
		g.Enter(t.Context())
		assert.Equal(t, time.Minute, time.Since(start))
		second() // it has lost its place, and frees no other
		g.Enter(t.Context())
		assert.Equal(t, time.Minute+time.Second, time.Since(start))
	})
}

func TestYieldWaitsForTheQueueButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := NewGate(1, time.Minute), time.Now()
		g.Enter(t.Context())
		g.Yield(t.Context(), time.Hour)
		assert.Zero(t, time.Since(start))
		go g.Enter(t.Context())
		synctest.Wait()
		g.Yield(t.Context(), time.Second)
		assert.Equal(t, time.Second, time.Since(start))
		g.Yield(t.Context(), time.Hour)
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestALullBeginsAWhileAfterTheLastBeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := &Pulse{}, time.Now()
		for _, after := range []time.Duration{time.Second, 2 * time.Second} {
			time.AfterFunc(after, p.Beat)
		}
		p.Lull(t.Context(), 3*time.Second)
		assert.Equal(t, 5*time.Second, time.Since(start))
	})
}
