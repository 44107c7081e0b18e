package rsync

import (
	"slices"

	"emco/src/internal/revision"
	"emco/src/internal/store"
	"emco/src/internal/tree"
	"emco/src/rsync/internal/plan"
)

// claim reserves the wanted objects that are free for u, in one go, and returns
// the other deployments' holds.
func (e *engine) claim(u *unit, inv plan.Inventory, wanted []plan.Wanted) map[plan.ID]plan.Holder {
	e.mu.Lock()
	defer e.mu.Unlock()
	others := e.others(u.deployment.id, u.deployment.want.Owner, u.cluster, inv, wanted)
	for _, w := range wanted {
		if _, held := others[w.ID]; !held || w.ID.Shared() {
			e.hold(u, w.ID)
		}
	}
	for _, app := range inv.Apps {
		if len(app.Queue) > 0 && others[app.Queue[0].ID].Name == "" {
			e.hold(u, app.Queue[0].ID)
		}
	}
	return others
}

// others returns who else holds what a deployment of owner wants or has.
func (e *engine) others(deployment string, owner store.Key, cluster tree.Cluster, inv plan.Inventory, wanted []plan.Wanted) map[plan.ID]plan.Holder {
	others := map[plan.ID]plan.Holder{}
	find := func(id, within plan.ID) {
		for _, other := range e.holders[cluster][within] {
			if other.deployment.id != deployment {
				others[id] = describe(other, within, owner)
			}
		}
	}
	for _, w := range wanted {
		find(w.ID, w.ID)
	}
	for _, app := range inv.Apps {
		for _, hook := range app.Queue {
			find(hook.ID, hook.ID)
		}
	}
	for id := range inv.Items {
		find(id, id)
		// What is in a Namespace matters only when that is to go.
		if id.GroupKind != revision.Namespace || slices.ContainsFunc(wanted, func(w plan.Wanted) bool { return w.ID == id }) {
			continue
		}
		for object := range e.holders[cluster] {
			if object.Namespace == id.Name {
				find(id, object)
			}
		}
	}
	return others
}

// describe tells the users of asker who holds an object.
func describe(holder *unit, id plan.ID, asker store.Key) plan.Holder {
	name := tree.Describe(holder.deployment.want.Owner, asker)
	item, has := holder.ledger.Inventory.Items[id]
	leaving := holder.ledger.Goal != holder.goal || holder.goal == (goal{}) || !has || item.Unwanted
	return plan.Holder{Name: name, Leaving: holder.discarded || (leaving && !holder.paused())}
}

func (e *engine) hold(u *unit, id plan.ID) {
	if e.holders[u.cluster] == nil {
		e.holders[u.cluster] = map[plan.ID][]*unit{}
	}
	if holders := e.holders[u.cluster]; !slices.Contains(holders[id], u) {
		holders[id] = append(holders[id], u)
		u.claimed = append(u.claimed, id)
	}
}

// adopt makes a stored ledger the unit's, and its items all that the unit
// holds and has watched.
func (e *engine) adopt(u *unit, l ledger) {
	var inUse []plan.ID
	for _, app := range l.Inventory.Apps {
		inUse = append(inUse, app.InUse()...)
	}
	holders := e.holders[u.cluster]
	u.claimed = slices.DeleteFunc(u.claimed, func(id plan.ID) bool {
		if _, kept := l.Inventory.Items[id]; kept || slices.Contains(inUse, id) {
			return false
		}
		if holders[id] = slices.DeleteFunc(holders[id], func(other *unit) bool { return other == u }); len(holders[id]) == 0 {
			delete(holders, id)
		}
		return true
	})
	if len(holders) == 0 {
		delete(e.holders, u.cluster)
	}
	u.ledger, u.tallies = l, &tallies{}
	u.interest = e.health.Follow(u.interest, u.access(), l.Inventory, l.Patched.Scopes)
	for id := range l.Inventory.Items {
		e.hold(u, id)
	}
	for _, id := range inUse {
		e.hold(u, id)
	}
}
