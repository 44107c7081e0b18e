package api

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"emco/kud/e2e/harness"
)

func TestCloudStateMachine(t *testing.T) {
	w := newWorld(t)
	cloud := w.create(w.project+"/logical-clouds", "second", `{"level":"0"}`)
	references := cloud + "/cluster-references"
	w.post(cloud+"/terminate", "").Is(409, "Created")
	w.post(cloud+"/instantiate", "").Is(400, "no cluster references")
	reference := w.create(references, "riga", w.reference("riga"))
	w.post(cloud+"/instantiate", "").Is(400, "riga, which is not registered")
	cluster := w.upload(w.provider+"/clusters", "riga", "", kubeconfig())

	w.post(cloud+"/instantiate", "").Is(202)
	assert.Equal(t, "Instantiated", w.status(cloud, "").DeployedStatus)
	w.post(cloud+"/instantiate", "").Is(409, "already")
	w.post(references, harness.Doc("absent", w.reference("absent"))).Is(400, "not registered")
	w.delete(w.create(references, "oslo", w.reference("oslo"))).Is(204)
	w.put(cloud, harness.Doc("second", `{"level":"1","namespace":"shop","user":{"user-name":"dana"}}`)).Is(409, "terminate")
	w.delete(cloud).Is(409)
	w.delete(cluster).Is(409, "second")

	w.post(cloud+"/terminate", "").Is(200)
	assert.Equal(t, "Terminated", w.status(cloud, "").DeployedStatus)
	w.post(cloud+"/terminate", "").Is(409, "Terminated")
	w.post(cloud+"/instantiate", "").Is(202)
	w.post(cloud+"/terminate", "").Is(200)
	w.delete(reference).Is(204)
	w.delete(cluster).Is(204)
	w.delete(cloud).Is(204)

	w.post(cloud+"/instantiate", "").Is(404)
	w.post(cloud+"/terminate", "").Is(404)
	w.get(cloud + "/status").Is(404)
}

func TestCloudLevelAndNamespace(t *testing.T) {
	w := newWorld(t)
	clouds := w.project + "/logical-clouds"
	w.post(clouds, harness.Doc("tenant", `{"namespace":"shop","user":{"user-name":"dana"}}`)).Is(201, `"level":"1"`)
	reply := w.post(clouds, harness.Doc("second", `{"level":"0","namespace":"shop"}`)).Is(201, `"namespace":"default"`)
	assert.Contains(t, reply.Warnings(), "shop")
	w.put(w.cloud, harness.Doc("admin", "")).Is(201, `"level":"0"`, `"namespace":"default"`)
}
