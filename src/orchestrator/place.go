package orchestrator

import (
	"context"
	"slices"

	"emco/src/internal/fault"
	"emco/src/internal/tree"
)

// placer turns placement intents into clusters of one logical cloud.
type placer struct {
	labels  Labels
	cloud   string
	members map[tree.Cluster]bool
}

// place returns the clusters of an app, sorted.
func (p placer) place(ctx context.Context, app string, intents []placement) ([]tree.Cluster, error) {
	var chosen []tree.Cluster
	var sets [][]selector
	for _, intent := range intents {
		sets = append(sets, intent.AnyOf)
		for _, t := range intent.AllOf {
			if len(t.AnyOf) > 0 {
				sets = append(sets, t.AnyOf)
				continue
			}
			clusters, err := p.expand(ctx, t.selector)
			if err != nil {
				return nil, err
			}
			if i := slices.IndexFunc(clusters, p.outside); i >= 0 {
				return nil, fault.Invalid.Errorf("app %q is placed on the cluster %s, which is not in the logical cloud %q", app, clusters[i], p.cloud)
			}
			chosen = append(chosen, clusters...)
		}
	}
	for _, set := range sets {
		candidates, err := p.expand(ctx, set...)
		if err != nil {
			return nil, err
		}
		if candidates = slices.DeleteFunc(candidates, p.outside); len(candidates) > 0 {
			chosen = append(chosen, slices.MinFunc(candidates, tree.Cluster.Compare))
		} else if len(set) > 0 {
			fault.Warn(ctx, "an anyOf of app %q matches no cluster of the logical cloud %q", app, p.cloud)
		}
	}
	if len(chosen) == 0 {
		return nil, fault.Invalid.Errorf("the placement of app %q matches no cluster of the logical cloud %q", app, p.cloud)
	}
	slices.SortFunc(chosen, tree.Cluster.Compare)
	return slices.Compact(chosen), nil
}

func (p placer) outside(cluster tree.Cluster) bool { return !p.members[cluster] }

func (p placer) expand(ctx context.Context, selectors ...selector) (clusters []tree.Cluster, err error) {
	for _, s := range selectors {
		if s.Cluster != "" {
			clusters = append(clusters, tree.Cluster{Provider: s.Provider, Name: s.Cluster})
			continue
		}
		labelled, err := p.labels.Labelled(ctx, s.Provider, s.Label)
		if err != nil {
			return nil, err
		}
		if len(labelled) == 0 {
			fault.Warn(ctx, "no cluster of the provider %q has the label %q", s.Provider, s.Label)
		}
		clusters = append(clusters, labelled...)
	}
	return clusters, nil
}
