package orchestrator

import (
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"slices"

	"emco/src/internal/fault"
	"emco/src/internal/preview"
	"emco/src/internal/resource"
	"emco/src/internal/rsyncpb"
	"emco/src/internal/tree"
)

// plan runs the whole pipeline on the present intents, and changes nothing. With
// the body of a migrate, it takes the intents of that one's target.
func (s *Service) plan(r *resource.Request) (*resource.Reply, error) {
	// The warnings go into the reply, which has room for them all.
	ctx, warnings := fault.CollectWarnings(r.Context())
	l, err := s.deployments.Load(ctx, r.Key)
	if err != nil {
		return nil, err
	}
	name := tree.GroupOf(r.Key)
	if r.ContentLength != 0 {
		body, err := resource.Body[request[migrateSpec]](r)
		if err == nil && body.Spec != (migrateSpec{}) {
			name, err = body.Spec.target(r.Key)
		}
		if err != nil {
			return nil, err
		}
	}
	m, err := s.makeRevision(ctx, name, l)
	if err != nil {
		return nil, err
	}
	if err := s.deployments.RequireAddresses(ctx, r.Key, m.Content.Holds); fault.Unfinished.Is(err) {
		fault.Warn(ctx, "%v", err)
	} else if err != nil {
		return nil, err
	}
	clusters, err := s.deployments.Preview(ctx, r.Key, m.place.Deployment, m.Sealed)
	if err != nil {
		return nil, err
	}
	rollout, err := s.rolloutOf(ctx, l, m)
	if err != nil {
		return nil, err
	}
	reply := preview.Reply{Plans: []preview.Plan{}, Warnings: append([]string{}, warnings.List()...)}
	if l.Live() {
		reply.Revision = l.Current().Number
	}
	if rollout != nil {
		for _, wave := range rollout.Waves() {
			names := make([]string, len(wave))
			for i, cluster := range wave {
				names[i] = cluster.String()
			}
			reply.Waves = append(reply.Waves, names)
		}
	}
	places := map[[sha256.Size]byte]int{}
	for _, cluster := range clusters {
		plan, pods := planOf(cluster)
		spelled, err := json.Marshal(plan)
		if err != nil {
			return nil, err
		}
		sum := sha256.Sum256(spelled)
		if _, known := places[sum]; !known {
			places[sum], reply.Plans = len(reply.Plans), append(reply.Plans, plan)
		}
		shared := &reply.Plans[places[sum]]
		shared.Clusters = append(shared.Clusters, cluster.GetCluster())
		for i, names := range pods {
			for _, name := range slices.Sorted(slices.Values(names)) {
				shared.Changes[i].Pods = append(shared.Changes[i].Pods, preview.Pod{Cluster: cluster.GetCluster(), Name: name})
			}
		}
	}
	return resource.JSON(http.StatusOK, reply)
}

var (
	previewActions = map[rsyncpb.Change_Action]preview.Action{
		rsyncpb.Change_ACTION_CREATE: preview.Create, rsyncpb.Change_ACTION_CHANGE: preview.Modify, rsyncpb.Change_ACTION_REPLACE: preview.Replace,
		rsyncpb.Change_ACTION_DELETE: preview.Delete, rsyncpb.Change_ACTION_KEEP: preview.Keep, rsyncpb.Change_ACTION_RUN_HOOK: preview.Run,
		rsyncpb.Change_ACTION_PATCH: preview.Patch, rsyncpb.Change_ACTION_MATCH: preview.Match, rsyncpb.Change_ACTION_RESTORE: preview.Restore,
	}
	previewRestarts = map[rsyncpb.Change_Restart]preview.Restart{
		rsyncpb.Change_RESTART_ROLLING: preview.Rolling, rsyncpb.Change_RESTART_STOP_FIRST: preview.StopFirst, rsyncpb.Change_RESTART_END: preview.End,
	}
)

// planOf returns a cluster's plan, and apart from it the pods of each change,
// whose names differ where the plans do not.
func planOf(cluster *rsyncpb.ClusterPreview) (plan preview.Plan, pods [][]string) {
	plan = preview.Plan{Changes: []preview.Change{}, Warnings: cluster.GetWarnings()}
	for _, c := range cluster.GetChanges() {
		o := c.GetObject()
		plan.Changes = append(plan.Changes, preview.Change{
			Action: previewActions[c.GetAction()], App: o.GetApp(), APIVersion: o.GetApiVersion(), Kind: o.GetKind(),
			Namespace: o.GetNamespace(), Name: o.GetName(), Restart: previewRestarts[c.GetRestart()], Diff: c.GetDiff(), Event: c.GetEvent(),
		})
		pods = append(pods, c.GetPods())
	}
	return plan, pods
}
