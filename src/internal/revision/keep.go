package revision

import (
	"slices"

	"emco/src/internal/store"
	"emco/src/internal/tree"
)

// kept is what a draft takes over from a stored revision.
type kept struct {
	targets []Target
	holds   []Hold
}

// Keep takes the chosen clusters out of d.Clusters, and has Seal give them the
// lists and holds that they have in from. One that has no list there is left as it is.
func (d *Draft) Keep(from Content, chosen func(tree.Cluster) bool) {
	drafted, keeps := map[tree.Cluster]bool{}, map[tree.Cluster]bool{}
	for _, c := range d.Clusters {
		drafted[c.Cluster] = true
	}
	for _, target := range from.Targets {
		if target.Waiting == nil && drafted[target.Cluster] && chosen(target.Cluster) {
			keeps[target.Cluster], d.kept.targets = true, append(d.kept.targets, target)
		}
	}
	onKept := func(hold Hold) bool { return keeps[tree.ClusterOf(hold.Key)] }
	d.Clusters = slices.DeleteFunc(d.Clusters, func(c *ClusterDraft) bool { return keeps[c.Cluster] })
	d.Holds = slices.DeleteFunc(d.Holds, onKept)

	addresses := map[string]bool{}
	for _, hold := range from.Holds {
		if onKept(hold) {
			addresses[hold.Address.Value], d.kept.holds = true, append(d.kept.holds, hold)
		}
	}
	// An advisory hold names no cluster. It stays while a kept one has its address.
	for _, hold := range from.Holds {
		if hold.Advisory && !onKept(hold) && addresses[hold.Address.Value] {
			d.kept.holds = append(d.kept.holds, hold)
		}
	}
}

// addTo puts the kept holds in place of any that have their keys.
func (k kept) addTo(content *Content) {
	held := map[store.Key]bool{}
	for _, hold := range k.holds {
		held[hold.Key] = true
	}
	content.Holds = append(slices.DeleteFunc(content.Holds, func(hold Hold) bool { return held[hold.Key] }), k.holds...)
	content.Targets = append(content.Targets, k.targets...)
}
