package revision

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"emco/src/internal/store"
	"emco/src/internal/tree"
	"emco/src/internal/workload"
)

func TestKeptClustersHaveTheirStoredListsAndHolds(t *testing.T) {
	cluster := func(name string) tree.Cluster { return tree.Cluster{Provider: "p", Name: name} }
	stays, leaves, waited := cluster("stays"), cluster("leaves"), cluster("waited")
	holds := func(c tree.Cluster, ip string) []Hold {
		address := workload.Address{Network: "n", Value: ip}
		return []Hold{
			{Key: c.Key()}, {Key: c.Key().Child("addresses", "n", ip), Address: address},
			{Key: store.Key("/vlans").Child("7", ip), Address: address, Advisory: true},
		}
	}
	from := Content{
		Targets: []Target{{Cluster: leaves, List: "old"}, {Cluster: stays, List: "old"}, {Cluster: waited, Waiting: &Waiting{}}},
		Holds:   append(holds(stays, "10.0.0.1"), holds(leaves, "10.0.0.2")...),
	}
	draft := Draft{Clusters: []*ClusterDraft{{Cluster: stays}, {Cluster: waited}}, Holds: holds(stays, "10.0.0.3")[:2]}
	draft.Keep(from, func(tree.Cluster) bool { return true })
	sealed, err := draft.Seal(t.Context(), func([]byte) store.BlobID { return "new" })
	require.NoError(t, err)
	assert.Equal(t, []Target{{Cluster: stays, List: "old"}, {Cluster: waited, List: "new"}}, sealed.Content.Targets)
	assert.ElementsMatch(t, append(holds(stays, "10.0.0.1"), Hold{Key: waited.Key()}), sealed.Content.Holds)
}
