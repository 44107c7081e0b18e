package api

import (
	"net/http"
	"testing"

	"emco/kud/e2e/harness"
)

func TestUnbuiltRoutesNameTheirFeature(t *testing.T) {
	w := newWorld(t)
	for path, feature := range map[string]string{
		w.project + "/services":                 "services",
		w.group + "/clone":                      "cloning",
		w.group + "/hpa-intents":                "hpa",
		w.group + "/network-chains":             "sfc",
		w.networkIntent + "/sfc-clients":        "sfcclient",
		w.provider + "/ca-certs":                "ca-certs",
		w.group + "/temporal-workflow-intents":  "workflowmgr",
		w.group + "/temporal-action-controller": "tac",
		"/policy/agents":                        "policy",
	} {
		w.post(path, harness.Doc("x", "")).Is(501, feature)
		w.get(path+"/x/below").Is(501, feature)
	}
	w.get(w.project + "/services-of-mine").Is(404)
}

func TestGitOpsClustersAreNotBuilt(t *testing.T) {
	w := newWorld(t)
	for _, file := range [][]byte{nil, kubeconfig()} {
		server.Upload(t, http.MethodPost, w.provider+"/clusters", harness.Doc("flux", `{"gitOps":{"gitOpsType":"fluxcd"}}`), file).Is(501, "GitOps")
	}
	w.get(w.provider + "/clusters/flux").Is(404)
}
