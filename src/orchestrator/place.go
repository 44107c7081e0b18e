package orchestrator

import (
	"context"
	"slices"

	"emco/src/internal/fault"
	"emco/src/internal/tree"
)

// candidates are where one app may go. All lists are sorted, and no set is empty.
type candidates struct {
	app string
	// fixed all get the app, and so does one of each of the sets.
	fixed []tree.Cluster
	sets  [][]tree.Cluster
}

// place gives each app its clusters among the members of the logical cloud. Of
// the intents it reads only those in in, so it can run again on a revision's inputs.
func (s *Service) place(ctx context.Context, name tree.Group, members []tree.Cluster, in *inputs) error {
	apps, err := s.expand(ctx, members, *in)
	if err != nil {
		return err
	}
	if err := s.filterByWebhooks(ctx, name, *in, apps); err != nil {
		return err
	}
	for i, app := range apps {
		in.Apps[i].Clusters = app.cut()
	}
	return nil
}

// all returns each candidate once, sorted.
func (c candidates) all() []tree.Cluster {
	return sortedClusters(append(slices.Concat(c.sets...), c.fixed...))
}

// filter drops the candidates that are not kept, and fails if that is all. by
// names the filter to the user.
func (c *candidates) filter(ctx context.Context, by string, keep func(tree.Cluster) bool) error {
	dropped := func(cluster tree.Cluster) bool { return !keep(cluster) }
	c.fixed = slices.DeleteFunc(c.fixed, dropped)
	before := c.sets
	c.sets = nil
	for _, set := range before {
		if set = slices.DeleteFunc(set, dropped); len(set) > 0 {
			c.sets = append(c.sets, set)
		}
	}
	if len(c.fixed)+len(c.sets) == 0 {
		return fault.Invalid.Errorf("%s leaves app %q no cluster", by, c.app)
	}
	if len(c.sets) < len(before) {
		fault.Warn(ctx, "%s leaves an anyOf of app %q no cluster", by, c.app)
	}
	return nil
}

// cut returns the fixed clusters and the first of each set, sorted.
func (c candidates) cut() []tree.Cluster {
	chosen := slices.Clone(c.fixed)
	for _, set := range c.sets {
		chosen = append(chosen, set[0])
	}
	return sortedClusters(chosen)
}

// sortedClusters sorts in place, and leaves each cluster once.
func sortedClusters(clusters []tree.Cluster) []tree.Cluster {
	slices.SortFunc(clusters, tree.Cluster.Compare)
	return slices.Compact(clusters)
}
