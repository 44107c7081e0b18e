package orchestrator

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"emco/src/internal/deployment"
	"emco/src/internal/plugin"
	"emco/src/internal/revision"
	"emco/src/internal/store"
	"emco/src/internal/tree"
)

// made is a revision that is not wanted yet.
type made struct {
	*revision.Sealed
	// place is its entry in the history, as far as that is known.
	place  deployment.Revision
	inputs inputs
}

// makeRevision runs the pipeline: snapshot, place, render, act, check, seal. l
// is the lifecycle of the deployment that the revision is for.
func (s *Service) makeRevision(ctx context.Context, name tree.Group, l *deployment.Lifecycle) (*made, error) {
	previous, err := s.inputsOf(ctx, l.Wanted())
	if err != nil {
		return nil, err
	}
	in, err := s.snapshot(ctx, name, previous)
	if err != nil {
		return nil, err
	}
	draft := &revision.Draft{
		Deployment: l.NextID(), Namespace: in.Namespace, Apps: in.appNames(),
		Holds:    []revision.Hold{{Key: tree.Cloud{Project: name.Project, Name: in.Cloud}.Key()}},
		Attached: map[store.BlobID][]byte{},
	}
	if err := s.renderAll(ctx, in, previous, draft); err != nil {
		return nil, err
	}
	if err := s.act(ctx, in.Actions, draft); err != nil {
		return nil, err
	}
	if err := draft.Deduplicate(ctx); err != nil {
		return nil, err
	}
	for _, check := range plugin.Stage[plugin.Check](s.plugins) {
		if err := check.Check(ctx, draft); err != nil {
			return nil, err
		}
	}
	if draft.Inputs, err = json.Marshal(in); err != nil {
		return nil, err
	}
	sealed, err := draft.Seal(ctx, s.db.ID)
	if err != nil {
		return nil, err
	}
	return &made{Sealed: sealed, place: deployment.Revision{Deployment: draft.Deployment, Content: sealed.ID}, inputs: in}, nil
}

// renderAll renders each app once, and gives its objects to all its clusters.
func (s *Service) renderAll(ctx context.Context, in, previous inputs, draft *revision.Draft) error {
	data, failures := make([][][]byte, len(in.Apps)), make([]error, len(in.Apps))
	var renders errgroup.Group
	renders.SetLimit(4)
	for i := range in.Apps {
		renders.Go(func() error {
			data[i], failures[i] = s.renderApp(ctx, in, &in.Apps[i], previous)
			return nil
		})
	}
	_ = renders.Wait() // the failures are taken in order, so that the reply does not vary

	shares := map[tree.Cluster]*revision.ClusterDraft{}
	for i, app := range in.Apps {
		if failures[i] != nil {
			return failures[i]
		}
		objects, err := app.objects(ctx, data[i])
		if err != nil {
			return err
		}
		draft.Uses = slices.Concat(draft.Uses, []store.BlobID{app.Chart, app.Profile}, app.Render.blobs())
		for n, id := range app.Render.blobs() {
			draft.Attached[id] = data[i][n]
		}
		for _, cluster := range app.Clusters {
			if shares[cluster] == nil {
				shares[cluster] = &revision.ClusterDraft{Cluster: cluster}
			}
			shares[cluster].Objects = append(shares[cluster].Objects, objects...)
		}
	}
	draft.Clusters = slices.SortedFunc(maps.Values(shares), func(a, b *revision.ClusterDraft) int { return a.Cluster.Compare(b.Cluster) })
	return nil
}
