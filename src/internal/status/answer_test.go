package status

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"emco/src/internal/deployment"
)

func TestASummaryIsNotReadyWhileItsCountsAreNot(t *testing.T) {
	example := []deployment.Cluster{{Objects: []deployment.Object{{Readiness: deployment.Ready}}}}
	for unready, want := range []deployment.Readiness{deployment.Ready, deployment.NotReady} {
		a := Answer{Query: Query{Live: true}, Revision: deployment.Revision{Instance: "1"}}
		a.count(example, &deployment.Tally{Ready: map[deployment.Readiness]int{deployment.Ready: 5, deployment.NotReady: unready}})
		assert.Equal(t, want, a.Overall.Readiness)
	}
}
