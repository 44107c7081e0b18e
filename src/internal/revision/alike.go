package revision

import (
	"hash/maphash"
	"slices"
)

// alike groups the clusters that have the very same objects, so that work on one
// serves all. The groups are in the order of their first clusters.
func (d *Draft) alike() (groups [][]*ClusterDraft) {
	var hash maphash.Hash
	places := map[uint64][]int{}
	for _, c := range d.Clusters {
		hash.Reset()
		for _, o := range c.Objects {
			maphash.WriteComparable(&hash, o)
		}
		candidates := places[hash.Sum64()]
		i := slices.IndexFunc(candidates, func(place int) bool {
			other := groups[place][0]
			return slices.Equal(c.Objects, other.Objects) && slices.Equal(c.Hooks, other.Hooks) && slices.Equal(c.Apps, other.Apps) &&
				slices.Equal(c.Patches, other.Patches)
		})
		if i >= 0 {
			groups[candidates[i]] = append(groups[candidates[i]], c)
		} else {
			places[hash.Sum64()], groups = append(candidates, len(groups)), append(groups, []*ClusterDraft{c})
		}
	}
	return groups
}
