package rsync

import (
	"context"
	"runtime"
	"time"

	"emco/src/rsync/internal/pace"
)

// turns bounds the work of a replica. More at once would finish no sooner, and
// would take memory and keep requests for status waiting for a core.
type turns struct{ rounds, chores *pace.Gate }

const (
	roundsPerCore    = 16
	roundsPerCluster = 16
	// chorePatience is how long watches and discovery give way to rounds.
	chorePatience = 30 * time.Second
)

func newTurns() turns {
	size := roundsPerCore * runtime.GOMAXPROCS(0)
	return turns{rounds: pace.NewGate(size, 500*time.Millisecond), chores: pace.NewGate(size, 250*time.Millisecond)}
}

// chore waits for the turn of work that no delivery waits for.
func (t turns) chore(ctx context.Context) (leave func()) {
	t.rounds.Yield(ctx, chorePatience)
	return t.chores.Enter(ctx)
}

// turn waits for a unit's turn among those of its cluster, and then among all.
func (e *engine) turn(u *unit) (leave func()) {
	e.mu.Lock()
	gate, access := u.shard.gates[u.cluster], u.access()
	if gate == nil {
		gate = pace.NewGate(roundsPerCluster, 5*time.Second)
		u.shard.gates[u.cluster] = gate
	}
	e.mu.Unlock()
	leaveCluster := gate.Enter(u.shard.ctx)
	if e.clusters.contact(access).Err != nil { // a try costs next to nothing, and may hang
		return leaveCluster
	}
	leaveAll := e.turns.rounds.Enter(u.shard.ctx)
	return func() {
		leaveAll()
		leaveCluster()
	}
}
