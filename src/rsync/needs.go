package rsync

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"emco/src/internal/revision"
	"emco/src/internal/rsyncpb"
	"emco/src/rsync/internal/plan"
)

// finding says what a need waits for; nothing, if it holds.
type finding struct {
	reason string
	at     time.Time
}

// findingLife spares each waiting cluster a look at all the others.
const findingLife = 200 * time.Millisecond

// unmet says what the apps whose change has not begun wait for.
func (e *engine) unmet(ctx context.Context, d *deployment, inv plan.Inventory, releases []plan.Release) (map[string]string, error) {
	unmet := map[string]string{}
	for _, r := range releases {
		if app := inv.Apps[r.App]; app.Change == r.Change && app.Phase != plan.Waiting {
			continue
		}
		for _, need := range r.Needs {
			reason, err := e.awaited(ctx, d, need)
			if err != nil {
				return nil, err
			}
			unmet[r.App] = cmp.Or(unmet[r.App], reason)
		}
	}
	return unmet, nil
}

func (e *engine) awaited(ctx context.Context, d *deployment, need revision.Need) (string, error) {
	e.mu.Lock()
	known := d.needs[need]
	e.mu.Unlock()
	if time.Since(known.at) < findingLife {
		return known.reason, nil
	}
	found := finding{at: time.Now()}
	report, err := e.report(ctx, &rsyncpb.ReportRequest{Deployment: d.id, Scope: rsyncpb.ReportRequest_SCOPE_NEED, App: need.App, Live: need.Ready})
	if err != nil {
		return "", err
	}
	if lacking := report.GetClusters(); len(lacking) > 0 {
		found.reason = slices.MinFunc(lacking, func(a, b *rsyncpb.ClusterReport) int { return cmp.Compare(a.GetCluster(), b.GetCluster()) }).GetReason()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if d.want.Generation == report.GetGeneration() {
		if d.needs == nil {
			d.needs = map[revision.Need]finding{}
		}
		d.needs[need] = found
	}
	return found.reason, nil
}

// lacking says why a need does not hold on one cluster.
func (e *engine) lacking(u unitView, list revision.List, need revision.Need) string {
	i := slices.IndexFunc(list.Releases, func(r revision.Release) bool { return r.App == need.App })
	if slices.Contains(u.waiting, need.App) || (i >= 0 && !u.ledger.Inventory.Apps[need.App].Reached(list.Releases[i].Change)) {
		return fmt.Sprintf("waiting for app %s to be deployed on cluster %s", need.App, u.cluster)
	}
	if i < 0 || !need.Ready {
		return ""
	}
	for _, s := range u.sightings(e.health, list, e.unseen(u)) {
		if o := s.GetObject(); o.GetApp() == need.App && s.GetState() != rsyncpb.Sighting_STATE_READY && s.GetReason() != toBeDeleted {
			return fmt.Sprintf("waiting for app %s to be ready on cluster %s: %s %s: %s", need.App, u.cluster, o.GetKind(), o.GetName(), s.GetReason())
		}
	}
	return ""
}
