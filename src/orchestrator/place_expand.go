package orchestrator

import (
	"context"
	"slices"

	"emco/src/internal/fault"
	"emco/src/internal/tree"
)

// expand returns the candidates of each of in.Apps, by the labels as they are now.
func (s *Service) expand(ctx context.Context, members []tree.Cluster, in inputs) (apps []candidates, err error) {
	e := expander{labels: s.fleet, cloud: in.Cloud, members: tree.SetOf(members)}
	apps = make([]candidates, len(in.Apps))
	for i, app := range in.Apps {
		if apps[i], err = e.candidates(ctx, app.Name, app.Placement); err != nil {
			return nil, err
		}
	}
	return apps, nil
}

// expander turns placement intents into clusters of one logical cloud.
type expander struct {
	labels  tree.Labels
	cloud   string
	members map[tree.Cluster]bool
	// lenient passes over a cluster of an allOf that is not a member.
	lenient bool
}

func (e expander) candidates(ctx context.Context, app string, intents []placement) (candidates, error) {
	c := candidates{App: app}
	var sets [][]selector
	for _, intent := range intents {
		sets = append(sets, intent.AnyOf)
		for _, t := range intent.AllOf {
			if len(t.AnyOf) > 0 {
				sets = append(sets, t.AnyOf)
				continue
			}
			clusters, err := e.match(ctx, t.selector)
			if err != nil {
				return c, err
			}
			if i := slices.IndexFunc(clusters, e.outside); i >= 0 && !e.lenient {
				return c, fault.Invalid.Errorf("app %q is placed on the cluster %s, which is not in the logical cloud %q", app, clusters[i], e.cloud)
			}
			c.Fixed = append(c.Fixed, slices.DeleteFunc(clusters, e.outside)...)
		}
	}
	c.Fixed = tree.Sorted(c.Fixed)
	for _, set := range sets {
		clusters, err := e.match(ctx, set...)
		if err != nil {
			return c, err
		}
		if clusters = slices.DeleteFunc(clusters, e.outside); len(clusters) > 0 {
			c.Sets = append(c.Sets, tree.Sorted(clusters))
		} else if len(set) > 0 {
			fault.Warn(ctx, "an anyOf of app %q matches no cluster of the logical cloud %q", app, e.cloud)
		}
	}
	if len(c.Fixed)+len(c.Sets) == 0 {
		return c, fault.Invalid.Errorf("the placement of app %q matches no cluster of the logical cloud %q", app, e.cloud)
	}
	return c, nil
}

func (e expander) outside(cluster tree.Cluster) bool { return !e.members[cluster] }

func (e expander) match(ctx context.Context, selectors ...selector) (clusters []tree.Cluster, err error) {
	for _, s := range selectors {
		if s.Cluster != "" {
			clusters = append(clusters, tree.Cluster{Provider: s.Provider, Name: s.Cluster})
			continue
		}
		labelled, err := e.labels.Labelled(ctx, s.Provider, s.Label)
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
