package rsync

import (
	"context"
	"runtime"
	"time"

	"emco/src/rsync/internal/pace"
)

// turns bounds the work of a replica. More at once would finish no sooner, and
// would take memory and keep requests for status waiting for a core.
//
// A request counts only for its first milliseconds. So slow clusters get more in
// flight, up to a rate, and those that hang hold up nothing. Rounds begin while
// the requests have room.
type turns struct {
	requests, line, rounds, chores *pace.Gate
	progress                       *pace.Pulse
}

const (
	requestsPerCore  = 12
	requestLapse     = 4 * time.Millisecond
	roundsPerCluster = 16
	// patience is how long rounds give way to requests, and chorePatience how long
	// watches and discovery give way to rounds.
	patience      = time.Second
	chorePatience = 30 * time.Second
	// lull is how long no round has made progress when a burst counts as over.
	lull = 200 * time.Millisecond
)

func newTurns() turns {
	cores := runtime.GOMAXPROCS(0)
	return turns{
		requests: pace.NewGate(requestsPerCore*cores, requestLapse),
		line:     pace.NewGate(1, time.Minute),
		rounds:   pace.NewGate(cores, 5*time.Millisecond),
		chores:   pace.NewGate(cores, 5*time.Millisecond),
		progress: &pace.Pulse{},
	}
}

func (t turns) round(ctx context.Context) (leave func()) {
	defer t.line.Enter(ctx)()
	t.requests.Yield(ctx, patience)
	return t.rounds.Enter(ctx)
}

// chore waits for the turn of work that no delivery waits for. It gives way to
// rounds until hurry ends.
func (t turns) chore(ctx, hurry context.Context) (leave func()) {
	hurry, cancel := context.WithTimeout(hurry, chorePatience)
	defer cancel()
	t.line.Yield(hurry, chorePatience)
	t.progress.Lull(hurry, lull)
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
	leaveAll := e.turns.round(u.shard.ctx)
	return func() {
		leaveAll()
		leaveCluster()
	}
}
