// Package unbuilt lists the routes of the original EMCO that have no service
// here, so that users can tell a missing feature from a mistyped path.
package unbuilt

import (
	"emco/src/internal/resource"
	"emco/src/internal/tree"
)

const networkIntentPath = tree.GroupPath + "/network-controller-intent/{intent}"

var features = []struct {
	name  string
	paths []string
}{
	{"services", []string{tree.ProjectPath + "/services"}},
	{"cloning of groups", []string{tree.GroupPath + "/clone"}},
	{"hardware platform awareness (hpa)", []string{tree.GroupPath + "/hpa-intents"}},
	{"service function chains (sfc)", []string{tree.GroupPath + "/network-chains", networkIntentPath + "/network-chains"}},
	{"clients of service function chains (sfcclient)", []string{tree.GroupPath + "/sfc-clients", networkIntentPath + "/sfc-clients"}},
	{"certificate distribution (ca-certs)", []string{tree.ProviderPath + "/ca-certs", tree.ProjectPath + "/ca-certs"}},
	{"Temporal workflows (workflowmgr)", []string{tree.GroupPath + "/temporal-workflow-intents"}},
	{"Temporal workflows as actions (tac)", []string{tree.GroupPath + "/temporal-action-controller"}},
	{"policies on metrics (policy)", []string{tree.GroupPath + "/policy-intents", "/policy"}},
}

// Declare makes the routes answer 501.
func Declare(api *resource.API) {
	for _, feature := range features {
		for _, path := range feature.paths {
			api.Unbuilt(path, feature.name)
		}
	}
}
