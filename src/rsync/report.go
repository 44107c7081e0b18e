package rsync

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"emco/src/internal/revision"
	"emco/src/internal/rsyncpb"
	"emco/src/internal/store"
	"emco/src/internal/tree"
	"emco/src/rsync/internal/plan"
)

// view is a deployment at one moment.
type view struct {
	want  want
	units []unitView
}

type unitView struct {
	cluster tree.Cluster
	tenant  store.Key
	goal    goal
	ledger  ledger
	done    bool
	trouble string
	// waiting has the apps of a cluster whose goal is not known yet.
	waiting []string
}

func (u unitView) access() tree.Access { return tree.Access{Cluster: u.cluster, Tenant: u.tenant} }

func (e *engine) view(id string) (view, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	d := e.deployments[id]
	if d == nil {
		return view{}, false
	}
	v := view{want: d.want}
	for _, u := range d.units {
		v.units = append(v.units, unitView{
			cluster: u.cluster, tenant: d.want.Tenant, goal: u.goal(), ledger: u.ledger, done: u.done(), trouble: u.trouble, waiting: d.want.Waiting[u.cluster],
		})
	}
	return v, true
}

func (e *engine) report(ctx context.Context, v view, live bool) (*rsyncpb.ReportResponse, error) {
	response := &rsyncpb.ReportResponse{Generation: v.want.Generation}
	for _, u := range v.units {
		report := &rsyncpb.ClusterReport{Cluster: u.cluster.String(), Done: u.done, Reason: u.trouble}
		contact := e.clusters.contact(u.access())
		switch {
		case contact.Err != nil:
			report.Connectivity, report.Reason = rsyncpb.ClusterReport_CONNECTIVITY_RETRYING, contact.Err.Error()
		case contact.Tried:
			report.Connectivity = rsyncpb.ClusterReport_CONNECTIVITY_AVAILABLE
		}
		for _, name := range slices.Sorted(maps.Keys(u.ledger.Inventory.Apps)) {
			if u.ledger.Inventory.Apps[name].Installed {
				report.Installed = append(report.Installed, name)
			}
		}
		if (!u.done || live) && u.waiting == nil {
			list, err := e.revisions.List(ctx, u.goal.List)
			if err != nil {
				return nil, err
			}
			report.Objects = u.differences(list)
			if live {
				report.Sightings = u.sightings(e.health, list, contact.Err)
			}
		}
		if len(v.want.Goals)+len(v.want.Waiting) == 0 {
			report.Objects = append(report.Objects, u.kept()...)
		}
		response.Clusters = append(response.Clusters, report)
	}
	return response, nil
}

// differences compares the inventory with the goal, which no round may have
// seen yet. It asks the cluster nothing, as that may be the trouble.
func (u unitView) differences(list revision.List) (reports []*rsyncpb.ObjectReport) {
	inv := u.ledger.Inventory
	rest := maps.Clone(inv.Items)
	add := func(id plan.ID, report *rsyncpb.ObjectReport) {
		note := u.note(id, report.GetObject().GetApp())
		if report.Reason = cmp.Or(note.Reason, report.GetReason()); note.Failed {
			report.State = rsyncpb.ObjectReport_STATE_FAILED
		}
		reports = append(reports, report)
	}
	for _, name := range slices.Sorted(maps.Keys(inv.Apps)) {
		app := inv.Apps[name]
		for _, hook := range slices.Concat(app.Queue[:min(1, len(app.Queue))], app.Cleanup) {
			if _, noted := inv.Notes[hook.ID]; noted && u.ledger.Goal == u.goal {
				add(hook.ID, &rsyncpb.ObjectReport{Object: objectOf(hook.ID, name, hook.APIVersion), Manifest: string(hook.Manifest)})
			}
		}
	}
	for _, entry := range list.Entries {
		id := u.identity(entry)
		delete(rest, id)
		if !inv.Items[id].Reached(entry.Manifest) {
			add(id, &rsyncpb.ObjectReport{Object: objectOf(id, entry.App, entry.APIVersion), Manifest: string(entry.Manifest)})
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(rest), plan.ID.Compare) {
		add(id, &rsyncpb.ObjectReport{Object: objectOf(id, rest[id].App, rest[id].APIVersion), Reason: toBeDeleted})
	}
	return reports
}

const toBeDeleted = "it is to be deleted"

// note returns an object's note, or else its app's, unless that is from work on
// another goal.
func (u unitView) note(id plan.ID, app string) plan.Note {
	if u.ledger.Goal != u.goal {
		return plan.Note{}
	}
	return cmp.Or(u.ledger.Inventory.Notes[id], plan.Note{Reason: u.ledger.Inventory.Apps[app].Reason})
}

// identity finds an entry in the inventory, which knows if it has a namespace.
func (u unitView) identity(entry revision.Entry) plan.ID {
	id := plan.ID{GroupKind: entry.GroupVersionKind().GroupKind(), Name: entry.Name}
	_, has := u.ledger.Inventory.Items[id]
	_, noted := u.ledger.Inventory.Notes[id]
	if !has && !noted {
		id.Namespace = cmp.Or(entry.Namespace, u.goal.Namespace)
	}
	return id
}

func (u unitView) kept() (reports []*rsyncpb.ObjectReport) {
	kept := u.ledger.Inventory.Kept
	for _, id := range slices.SortedFunc(maps.Keys(kept), plan.ID.Compare) {
		reports = append(reports, &rsyncpb.ObjectReport{
			Object: objectOf(id, kept[id].App, kept[id].APIVersion), State: rsyncpb.ObjectReport_STATE_KEPT, Reason: kept[id].Reason,
		})
	}
	return reports
}

func objectOf(id plan.ID, app, apiVersion string) *rsyncpb.Object {
	return &rsyncpb.Object{App: app, ApiVersion: apiVersion, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}
}
