package rsync

import (
	"cmp"
	"context"
	"log/slog"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"emco/src/internal/revision"
	"emco/src/internal/tree"
	"emco/src/rsync/internal/foreign"
	"emco/src/rsync/internal/kube"
	"emco/src/rsync/internal/plan"
)

// The pauses between rounds that get nowhere. They grow from the first to one
// of the others, and start over with any progress or a new goal.
const (
	firstPause   = 50 * time.Millisecond
	waitingPause = 2 * time.Second
	failedPause  = 30 * time.Second
)

// work runs rounds until the unit has reached its goal or is stopped.
func (e *engine) work(u *unit) {
	pause := firstPause
	for {
		if _, ok := e.next(u); !ok {
			return
		}
		leave := e.turn(u)
		w, ok := e.next(u) // it may have changed meanwhile
		if !ok {
			leave()
			return
		}
		step := e.round
		if w.shareOf(u.cluster).discarded {
			step = e.discard
		}
		progress, err := step(u.shard.ctx, u, w)
		leave()
		longest := e.conclude(u, err)
		if progress && err == nil {
			e.turns.progress.Beat()
			pause = firstPause
			continue
		}
		select {
		case <-time.After(pause):
			pause = min(pause*3/2, longest)
		case <-u.wake:
			pause = firstPause
		case <-u.shard.ctx.Done():
		}
	}
}

// next returns the want of the unit's next round, or ends its work.
func (e *engine) next(u *unit) (want, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	d := u.deployment
	if u.shard.ctx.Err() == nil && u.due() {
		u.aim = u.goal
		return d.want, true
	}
	u.working = false
	if u.reached() {
		if u.trouble = ""; !u.ledger.blank() {
			e.facts.learnLater(e.ctx, u.access(), e.turns)
		}
	}
	e.dismiss(u)
	d.announce()
	return want{}, false
}

// conclude records how a round ended, and returns the longest pause to take.
func (e *engine) conclude(u *unit, err error) time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil {
		if u.trouble == "" && u.shard.ctx.Err() == nil {
			slog.Warn("delivery is held up", "deployment", u.deployment.id, "cluster", u.cluster, "error", err)
		}
		u.trouble = err.Error()
		return waitingPause
	}
	u.trouble = ""
	if _, failed := u.ledger.Patched.Trouble(); failed {
		return failedPause
	}
	for _, note := range u.ledger.Inventory.Notes {
		if note.Failed {
			return failedPause
		}
	}
	return waitingPause
}

// discard drops a unit's ledger, and leaves its cluster alone.
func (e *engine) discard(ctx context.Context, u *unit, _ want) (progress bool, err error) {
	return true, e.save(ctx, u, want{}, plan.Inventory{}, foreign.State{}, situation{})
}

// round looks, plans, stores the inventory, takes the steps, and stores it again.
func (e *engine) round(ctx context.Context, u *unit, w want) (progress bool, err error) {
	g := w.Goals[u.cluster]
	list, err := e.revisions.List(ctx, g.List)
	if err != nil {
		return false, err
	}
	s, err := e.situate(ctx, tree.Access{Cluster: u.cluster, Tenant: w.Tenant}, g, list, u.ledger.Inventory) // only this goroutine replaces the ledger
	if err != nil {
		return false, err
	}
	before, wanted, round := s.inventory, s.wanted, s.cluster.Round(u.deployment.id, e.revisions)
	course := plan.Course{
		Releases: s.releases, Rollback: w.Rollback, NoHooks: w.NoHooks, Attempt: w.Attempt, ReportDrift: w.ReportDrift,
		Now: time.Now().UTC(), HookTimeout: e.hookTimeout,
	}
	examined, err := e.examine(ctx, u, round, s, course)
	if err != nil {
		return false, err
	}
	live, err := round.Observe(ctx, before, wanted, plan.Survey(before, wanted))
	if err != nil {
		return false, err
	}
	live.Holders = e.claim(u, before, wanted)
	if course.Unmet, err = e.unmet(ctx, u.deployment, before, s.releases); err != nil {
		return false, err
	}
	p := plan.Next(before, wanted, course, live)
	if err := e.save(ctx, u, w, p.Inventory, u.ledger.Patched, s); err != nil {
		return false, err
	}

	e.closeCases(u, examined)
	var sendErr error
	superseded := func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		return u.goal != g || u.paused() || u.shard.lock.Lapsed()
	}
	progress = p.Execute(func(steps []plan.Step) []plan.Outcome {
		outcomes := make([]plan.Outcome, len(steps))
		if sendErr == nil && len(steps) > 0 {
			outcomes, sendErr = round.Send(ctx, steps, e.bodies, superseded)
		}
		for _, outcome := range outcomes {
			if outcome.Done {
				writes.Inc()
			}
		}
		return outcomes
	})
	progress = progress || p.Inventory.Done(wanted, s.releases) || len(p.Inventory.Items) < len(before.Items)
	err = e.save(ctx, u, w, p.Inventory, u.ledger.Patched, s)
	if len(p.Batches) > 0 {
		e.wrote(u)
	}
	if err = cmp.Or(err, sendErr); err != nil {
		return progress, err
	}
	patched, err := e.patch(ctx, u, w, s, course, superseded)
	pending, _ := u.ledger.Patched.Trouble()
	// With its own objects done, each round would count as progress.
	return patched || (progress && (!pending || len(p.Batches) > 0)), err
}

// situation is a goal and an inventory, by the identities that their cluster gives.
type situation struct {
	cluster   *kube.Cluster
	list      revision.List
	home      string
	wanted    []plan.Wanted
	releases  []plan.Release
	inventory plan.Inventory
}

func (e *engine) situate(ctx context.Context, name tree.Access, g goal, list revision.List, inv plan.Inventory) (s situation, err error) {
	if s.cluster, err = e.clusters.get(ctx, name); err != nil {
		return s, err
	}
	s.list, s.home = list, g.Namespace
	seen := make(map[plan.ID]bool, len(list.Entries))
	s.wanted = make([]plan.Wanted, 0, len(list.Entries))
	for _, entry := range list.Entries {
		id, err := s.cluster.Identify(ctx, entry.GroupVersionKind(), entry.Namespace, g.Namespace, entry.Name)
		if err != nil {
			return s, err
		}
		// An object of no namespace may be listed under two.
		if !seen[id] {
			seen[id] = true
			s.wanted = append(s.wanted, plan.Wanted{ID: id, Entry: entry})
		}
	}
	for _, r := range list.Releases {
		release := plan.Release{App: r.App, Change: r.Change, Needs: r.Needs}
		for _, hook := range r.Hooks {
			id, err := s.cluster.Identify(ctx, hook.GroupVersionKind(), hook.Namespace, g.Namespace, hook.Name)
			if err != nil {
				return s, err
			}
			release.Hooks = append(release.Hooks, plan.Hook{ID: id, Hook: hook})
		}
		s.releases = append(s.releases, release)
	}
	s.inventory, err = identified(ctx, s.cluster, inv)
	return s, err
}

// identified corrects the items that were entered before the cluster served
// their kind, and so in a namespace that they turn out not to have.
func identified(ctx context.Context, cluster *kube.Cluster, inv plan.Inventory) (plan.Inventory, error) {
	corrected := inv.Clone()
	for id, item := range inv.Items {
		actual, err := cluster.Identify(ctx, schema.FromAPIVersionAndKind(item.APIVersion, id.Kind), id.Namespace, "", id.Name)
		if err != nil {
			return inv, err
		}
		if actual != id {
			delete(corrected.Items, id)
			corrected.Items[actual] = item
		}
	}
	return corrected, nil
}

// save stores the unit's ledger if it has changed.
func (e *engine) save(ctx context.Context, u *unit, w want, inv plan.Inventory, patched foreign.State, s situation) (err error) {
	old := u.ledger
	l := ledger{Goal: w.Goals[u.cluster], Inventory: inv.Clone(), Patched: patched, Revision: w.Revision, Reached: old.Reached}
	if l.Done = inv.Done(s.wanted, s.releases) && patched.Done(s.list.Patches); l.Done {
		l.Reached = w.Revision
	}
	switch key := ledgerKey(u.deployment.id, u.cluster); {
	case l.Goal == old.Goal && l.Done == old.Done && reflect.DeepEqual(l.Inventory, old.Inventory.Clone()) && reflect.DeepEqual(patched, old.Patched):
	case l.blank():
		err = e.etcd.DeleteValue(ctx, key, u.shard.lock.Held())
	default:
		err = put(ctx, e.etcd, key, l, u.shard.lock.Held())
	}
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.adopt(u, l)
	return nil
}
