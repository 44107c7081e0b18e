package rsync

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"emco/src/internal/revision"
	"emco/src/internal/rsyncpb"
	"emco/src/internal/tree"
	"emco/src/rsync/internal/health"
	"emco/src/rsync/internal/kube"
	"emco/src/rsync/internal/plan"
)

// engine is the work of one term as the holder of the lock. Its memory mirrors
// etcd, and changes only after etcd has.
type engine struct {
	ctx         context.Context
	state       state
	revisions   *revision.Reader
	clusters    *pool
	health      *health.Hub
	hookTimeout time.Duration
	workers     sync.WaitGroup

	mu          sync.Mutex
	deployments map[string]*deployment
	holders     map[tree.Cluster]map[plan.ID][]*unit
	// facts are the last known ones. learning has the clusters that have been
	// asked for theirs in this term.
	facts    map[tree.Cluster]kube.Facts
	learning map[tree.Cluster]bool
	// forgotten keeps a late copy of an old call from reviving a deployment.
	forgotten map[string]time.Time
}

type deployment struct {
	id string
	// writing orders the calls that change want.
	writing sync.Mutex

	want  want
	units map[tree.Cluster]*unit
	// changed is closed, and replaced, when the progress may have changed.
	changed chan struct{}
	// needs has the latest findings on the apps that others wait for.
	needs map[revision.Need]finding
}

// unit is one deployment on one cluster. It has a goroutine while it has work.
type unit struct {
	deployment *deployment
	cluster    tree.Cluster
	wake       chan struct{}

	ledger  ledger
	working bool
	// trouble is why the last round could not be planned or finished.
	trouble  string
	claimed  []plan.ID
	interest health.Interest
}

func newEngine(ctx context.Context, s state, revisions *revision.Reader, clusters *pool, hookTimeout time.Duration) *engine {
	return &engine{
		ctx: ctx, state: s, revisions: revisions, clusters: clusters, health: health.NewHub(ctx, clusters.get),
		deployments: map[string]*deployment{}, holders: map[tree.Cluster]map[plan.ID][]*unit{}, forgotten: map[string]time.Time{},
		facts: map[tree.Cluster]kube.Facts{}, learning: map[tree.Cluster]bool{}, hookTimeout: hookTimeout,
	}
}

// resume loads the state and takes up unfinished work.
func (e *engine) resume() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := each(e.ctx, e.state, wantsPrefix, func(id string, w want) error {
		e.deployment(id).want = w
		return nil
	})
	if err != nil {
		return err
	}
	err = each(e.ctx, e.state, ledgersPrefix, func(name string, l ledger) error {
		id, clusterName, _ := strings.Cut(name, "/")
		cluster, err := tree.ParseCluster(clusterName)
		if err == nil {
			e.adopt(e.deployment(id).unit(cluster), l)
		}
		return err
	})
	if err != nil {
		return err
	}
	err = each(e.ctx, e.state, factsPrefix, func(name string, facts kube.Facts) error {
		cluster, err := tree.ParseCluster(name)
		e.facts[cluster] = e.shared(facts)
		return err
	})
	if err != nil {
		return err
	}
	for _, d := range e.deployments {
		e.start(d)
	}
	return nil
}

// drain waits for the workers after the engine's context has ended.
func (e *engine) drain() {
	// Once the mutex has been free, start sees the context and adds no worker.
	e.mu.Lock()
	clear(e.forgotten)
	e.mu.Unlock()
	e.workers.Wait()
}

func (e *engine) deployment(id string) *deployment {
	if e.deployments[id] == nil {
		// Until its want is known, a deployment is left alone.
		e.deployments[id] = &deployment{id: id, want: want{Stopped: true}, units: map[tree.Cluster]*unit{}, changed: make(chan struct{})}
	}
	return e.deployments[id]
}

func (d *deployment) unit(cluster tree.Cluster) *unit {
	if d.units[cluster] == nil {
		d.units[cluster] = &unit{deployment: d, cluster: cluster, wake: make(chan struct{}, 1)}
	}
	return d.units[cluster]
}

func (d *deployment) announce() {
	close(d.changed)
	d.changed = make(chan struct{})
}

func (u *unit) goal() goal { return u.deployment.want.Goals[u.cluster] }

func (u *unit) reached() bool {
	return u.ledger.Goal == u.goal() && (u.ledger.Done || u.ledger.blank()) && !u.waiting()
}

func (u *unit) access() tree.Access {
	return tree.Access{Cluster: u.cluster, Tenant: u.deployment.want.Tenant}
}

func (u *unit) waiting() bool { return u.deployment.want.Waiting[u.cluster] != nil }

// paused reports whether the unit's cluster is to be left as it is.
func (u *unit) paused() bool { return u.deployment.want.Stopped || u.waiting() }

func (u *unit) done() bool { return u.reached() && !u.working }

func (e *engine) want(id string, w want) error {
	e.mu.Lock()
	d := e.deployment(id)
	e.mu.Unlock()

	d.writing.Lock()
	defer d.writing.Unlock()
	e.mu.Lock()
	_, forgotten := e.forgotten[id]
	if forgotten {
		delete(e.deployments, id)
	}
	stale := forgotten || w.Generation <= d.want.Generation
	e.mu.Unlock()
	if stale {
		return nil
	}
	// Not the caller's context: a write must not be left in doubt by a hang-up.
	if err := put(e.ctx, e.state, wantsPrefix+id, w); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	d.want, d.needs = w, nil
	e.start(d)
	return nil
}

// start sets every unit of d to work that has some.
func (e *engine) start(d *deployment) {
	for cluster := range d.want.Goals {
		d.unit(cluster)
	}
	for cluster := range d.want.Waiting {
		d.unit(cluster)
	}
	for _, u := range d.units {
		switch {
		case u.working:
			select {
			case u.wake <- struct{}{}:
			default:
			}
		case !u.reached() && !u.paused() && e.ctx.Err() == nil:
			u.working = true
			e.workers.Go(func() { e.work(u) })
		}
	}
	d.announce()
}

func (e *engine) forget(ctx context.Context, id string) error {
	e.mu.Lock()
	d := e.deployments[id]
	e.mu.Unlock()
	if d == nil {
		return nil
	}
	d.writing.Lock()
	defer d.writing.Unlock()
	units, err := e.halt(ctx, d)
	if err != nil {
		return err
	}
	for cluster := range units {
		if err := e.state.delete(e.ctx, ledgerKey(id, cluster)); err != nil {
			return err
		}
	}
	if err := e.state.delete(e.ctx, wantsPrefix+id); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, u := range units {
		e.adopt(u, ledger{})
	}
	delete(e.deployments, id)
	maps.DeleteFunc(e.forgotten, func(_ string, at time.Time) bool { return time.Since(at) > 10*time.Minute })
	e.forgotten[id] = time.Now()
	d.announce()
	return nil
}

// halt stops d's workers, waits for them, and returns its units.
func (e *engine) halt(ctx context.Context, d *deployment) (map[tree.Cluster]*unit, error) {
	e.mu.Lock()
	d.want.Stopped = true
	e.start(d)
	for {
		busy := false
		for _, u := range d.units {
			busy = busy || u.working
		}
		units, changed := maps.Clone(d.units), d.changed
		e.mu.Unlock()
		if !busy {
			return units, nil
		}
		select {
		case <-changed:
			e.mu.Lock()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (e *engine) progress(id string) (progress *rsyncpb.Progress, changed <-chan struct{}, known bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	d := e.deployments[id]
	if d == nil {
		return nil, nil, false
	}
	progress = &rsyncpb.Progress{Generation: d.want.Generation}
	for cluster, u := range d.units {
		if !u.done() {
			progress.Unfinished = append(progress.Unfinished, cluster.String())
			progress.Revisions = append(progress.Revisions, u.ledger.Reached, u.ledger.Revision)
		}
	}
	slices.Sort(progress.Revisions)
	progress.Revisions = slices.DeleteFunc(slices.Compact(progress.Revisions), func(name string) bool { return name == "" })
	return progress, d.changed, true
}
