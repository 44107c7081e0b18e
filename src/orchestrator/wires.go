package orchestrator

import (
	"context"
	"slices"

	"emco/src/internal/deployment"
	"emco/src/internal/fault"
	"emco/src/internal/revision"
	"emco/src/internal/store"
	"emco/src/internal/tree"
)

// rivals returns those of the addresses that are the same as hold's, on the same VLAN of another cluster.
func (s *Service) rivals(ctx context.Context, hold revision.Hold, addresses []revision.Hold) (rivals []revision.Hold, err error) {
	vlanOf := func(h revision.Hold) (string, error) {
		networks, err := s.fleet.Networks(ctx, tree.ClusterOf(h.Key))
		return networks[h.Address.Network].VLAN, err
	}
	addresses = slices.DeleteFunc(slices.Clone(addresses), func(other revision.Hold) bool {
		return other.Address.Value != hold.Address.Value || tree.ClusterOf(other.Key) == tree.ClusterOf(hold.Key)
	})
	if len(addresses) == 0 {
		return nil, nil
	}
	vlan, err := vlanOf(hold)
	if err != nil || vlan == "" {
		return nil, err
	}
	for _, other := range addresses {
		if theirs, err := vlanOf(other); err != nil {
			return nil, err
		} else if theirs == vlan {
			rivals = append(rivals, other)
		}
	}
	return rivals, nil
}

// waitsOf returns the waits that keep an update or a rollback from putting an address on a
// VLAN before another cluster has let go of it. Only a policy that moves apps asks for them.
func (s *Service) waitsOf(ctx context.Context, l *deployment.Lifecycle, m *made) (waits []deployment.Wait, err error) {
	if !l.Live() {
		return nil, nil
	}
	plugins, err := s.livePlugins(ctx, l.Owner)
	if err != nil || !plugins.Rebalances() || plugins.Limits().SeparateVLANs {
		return nil, err
	}
	had, wanted, waiting := map[store.Key]bool{}, map[store.Key]bool{}, map[tree.Cluster]bool{}
	for _, hold := range l.Run.Holds {
		had[hold.Key] = true
	}
	for _, hold := range m.Content.Holds {
		wanted[hold.Key] = true
	}
	for _, w := range l.Run.Waits {
		_, stays := m.Content.Target(w.Cluster)
		waiting[w.Cluster] = stays && !wanted[w.For]
	}
	leaving := slices.DeleteFunc(l.Run.Addresses(), func(hold revision.Hold) bool { return wanted[hold.Key] })
	for _, hold := range m.Content.Holds {
		if had[hold.Key] || hold.Advisory {
			continue
		}
		rivals, err := s.rivals(ctx, hold, leaving)
		if err != nil {
			return nil, err
		}
		for _, rival := range rivals {
			cluster, other := tree.ClusterOf(hold.Key), tree.ClusterOf(rival.Key)
			if waiting[other] { // the two might wait for each other
				fault.Warn(ctx, "cluster %s takes %s without waiting for %s to let go of it, as that waits itself", cluster, hold.Address, other)
				continue
			}
			fault.Warn(ctx, "cluster %s waits until %s has let go of %s, as they share a VLAN", cluster, other, rival.Address)
			waiting[cluster], waits = true, append(waits, deployment.Wait{Cluster: cluster, For: rival.Key, Address: rival.Address})
		}
	}
	return waits, nil
}
