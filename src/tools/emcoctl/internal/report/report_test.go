package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"emco/src/tools/emcoctl/internal/client"
)

func TestAPatchedObjectCountsAsAnAppliedOne(t *testing.T) {
	status := client.Status{Phase: client.Instantiated, Shares: []client.Share{
		{App: "web", Objects: []client.Object{{Delivery: "Applied"}, {Delivery: "Patched"}}},
	}}
	assert.Equal(t, Count{Done: 2, Total: 2}, Rows(status, client.Status{}, false)[0].Deployed)
	assert.Equal(t, "DEPLOYED", Notify(status, client.Deployed, true, true).Value)

	status.Phase = client.Terminating
	assert.Equal(t, Count{Done: 0, Total: 2}, Rows(status, client.Status{}, false)[0].Deployed)
	assert.Equal(t, "NOT_DEPLOYED", Notify(status, client.Deployed, true, true).Value)
}
