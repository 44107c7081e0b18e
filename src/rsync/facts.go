package rsync

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"emco/src/internal/rsyncpb"
	"emco/src/internal/store"
	"emco/src/internal/tree"
	"emco/src/rsync/internal/kube"
)

const (
	// askTimeout is how long a cluster may keep a render, and so a request, waiting.
	askTimeout  = 5 * time.Second
	factsAtOnce = 256
)

// learn asks a cluster for its facts, and stores them for when it is away.
func (e *engine) learn(ctx context.Context, access tree.Access) error {
	name := access.Cluster
	cluster, err := e.clusters.get(ctx, access)
	if err != nil {
		return err
	}
	e.mu.Lock()
	if e.facts[name].Server != cluster.Server() { // the name may be another cluster's now
		delete(e.facts, name)
	}
	e.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	facts, err := cluster.Facts(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: no answer within %s", kube.ErrUnreachable, askTimeout)
	}
	if err != nil {
		return err
	}
	e.mu.Lock()
	changed := !reflect.DeepEqual(e.facts[name], facts)
	e.facts[name], e.learning[name] = e.shared(facts), true
	e.mu.Unlock()
	if changed {
		if err := put(e.ctx, e.state, factsPrefix+name.String(), facts); err != nil {
			slog.Warn("cannot store a cluster's version and APIs", "cluster", name, "error", err)
		}
	}
	return nil
}

// learnLater learns the facts of a cluster that no chart has asked about yet.
// The caller holds the mutex, and is a worker.
func (e *engine) learnLater(access tree.Access) {
	if !e.learning[access.Cluster] {
		e.learning[access.Cluster] = true
		e.workers.Go(func() { _ = e.learn(e.ctx, access) }) // a render that needs them asks again
	}
}

// shared returns facts with the API list of another cluster that has the same.
func (e *engine) shared(facts kube.Facts) kube.Facts {
	for _, other := range e.facts {
		if slices.Equal(other.APIs, facts.APIs) {
			facts.APIs = other.APIs
			break
		}
	}
	return facts
}

func (e *engine) factsOf(ctx context.Context, clusters []tree.Cluster, tenant store.Key) *rsyncpb.FactsResponse {
	response := &rsyncpb.FactsResponse{Clusters: make([]*rsyncpb.ClusterFacts, len(clusters))}
	var asks errgroup.Group
	asks.SetLimit(factsAtOnce)
	for i, cluster := range clusters {
		response.Clusters[i] = &rsyncpb.ClusterFacts{}
		asks.Go(func() error {
			if err := e.learn(ctx, tree.Access{Cluster: cluster, Tenant: tenant}); err != nil {
				response.Clusters[i].Unreachable = err.Error()
			}
			return nil
		})
	}
	_ = asks.Wait() // none fails

	e.mu.Lock()
	defer e.mu.Unlock()
	var distinct []kube.Facts
	for i, cluster := range clusters {
		facts, known := e.facts[cluster]
		if !known {
			continue
		}
		facts.Server = ""
		n := slices.IndexFunc(distinct, func(other kube.Facts) bool { return reflect.DeepEqual(other, facts) })
		if n < 0 {
			n, distinct = len(distinct), append(distinct, facts)
			response.Facts = append(response.Facts, &rsyncpb.Facts{Version: facts.Version, Major: facts.Major, Minor: facts.Minor, Apis: facts.APIs})
		}
		response.Clusters[i].Facts = new(int32(n))
	}
	return response
}
