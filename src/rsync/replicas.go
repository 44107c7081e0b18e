package rsync

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"time"

	"emco/src/internal/rsyncpb"
)

const (
	// replicaLock is followed by the address at which its holder can be reached.
	replicaLock = "rsync-replica/"
	// rollCall is how often a replica looks who else is there.
	rollCall = 500 * time.Millisecond
)

// participate serves this replica's share of the shards, as the others come and
// go, until ctx ends or its lease is lost. settled is called whenever it has all of its share.
func (e *engine) participate(ctx context.Context, settled func()) error {
	seat, err := e.etcd.Lock(ctx, replicaLock+e.peers.self)
	if err != nil {
		return err
	}
	ctx = seat.Context()
	var serving sync.WaitGroup
	defer serving.Wait()
	defer seat.Unlock() // first, so that the others are waiting when the shards come free
	var share shardSet
	var release [shardCount]context.CancelFunc
	for ctx.Err() == nil {
		pause := rollCall
		// In an outage the shards stay as they are, for as long as the lease lasts.
		if addresses, err := e.etcd.Locked(ctx, replicaLock); err == nil {
			e.peers.set(addresses)
			next := shareOut(addresses)[e.peers.self]
			for number := range shardCount {
				if next.has(number) && !share.has(number) {
					term, cancel := context.WithCancel(ctx)
					release[number] = cancel
					serving.Go(func() { persist(term, slog.LevelDebug, "serve a shard", func() error { return e.serve(term, number) }) })
				} else if share.has(number) && !next.has(number) {
					release[number]()
				}
			}
			if next != share {
				slog.Info("rsync's share of the clusters", "shards", bits.OnesCount64(uint64(next)), "of", shardCount, "replicas", len(addresses))
			}
			share = next
			e.mu.Lock()
			missing := share &^ e.served()
			e.mu.Unlock()
			if missing == 0 {
				settled()
			} else {
				pause /= 10
			}
		}
		sleep(ctx, pause)
	}
	return context.Cause(ctx)
}

// persist repeats work, with a pause after each failure, until ctx ends.
func persist(ctx context.Context, level slog.Level, what string, work func() error) {
	for ctx.Err() == nil {
		if err := work(); err != nil && ctx.Err() == nil {
			slog.Log(ctx, level, "rsync cannot "+what+", and will try again", "error", err)
			sleep(ctx, time.Second)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// peers are the links to the other replicas.
type peers struct {
	self string
	dial func(address string) (*rsyncpb.Link, error)

	mu    sync.Mutex
	links map[string]*rsyncpb.Link
}

func (p *peers) set(addresses []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for address, link := range p.links {
		if !slices.Contains(addresses, address) {
			link.Close()
			delete(p.links, address)
		}
	}
	for _, address := range addresses {
		if address == p.self || address == "" || p.links[address] != nil {
			continue
		}
		if link, err := p.dial(address); err == nil { // it has checked its own address
			p.links[address] = link
		}
	}
}

// partial is an answer about some shards.
type partial interface{ GetShards() uint64 }

// gather asks the other replicas at once about the shards that are missing. It
// passes each answer to take, with the shards that nobody has covered before, and
// returns those that are still missing.
func gather[T partial](ctx context.Context, p *peers, missing shardSet,
	ask func(context.Context, rsyncpb.RsyncClient) (T, error), take func(answer T, shards shardSet) (used bool),
) shardSet {
	if missing == 0 {
		return 0
	}
	p.mu.Lock()
	links := slices.Collect(maps.Values(p.links))
	p.mu.Unlock()
	var asks sync.WaitGroup
	var mu sync.Mutex
	for _, link := range links {
		asks.Go(func() {
			if answer, err := ask(ctx, link.Client); err == nil {
				mu.Lock()
				defer mu.Unlock()
				if shards := shardSet(answer.GetShards()); take(answer, shards&missing) {
					missing &^= shards
				}
			}
		})
	}
	asks.Wait()
	return missing
}

var (
	errMoving  = errors.New("the rsync replica that serves it does not answer, or is handing it over")
	errSharing = errors.New("clusters are moving between rsync's replicas: try again in a few seconds")
)
