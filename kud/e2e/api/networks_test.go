package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"emco/kud/e2e/harness"
)

func TestNetworksStateMachine(t *testing.T) {
	w := newWorld(t)
	blue := w.create(w.cluster+"/networks", "blue", networkSpec)
	w.post(w.cluster+"/terminate", "").Is(204)
	w.post(w.cluster+"/stop", "").Is(409)
	w.get(w.cluster+"/status").Is(200, `"name":"`+w.name+`+oslo"`, `"cluster":{}`)

	w.post(w.cluster+"/apply", "").Is(204)
	w.post(w.cluster+"/apply", "").Is(204)
	assert.Equal(t, []string{"Created/0", "Applied/1"}, w.status(w.cluster, "").history())
	w.delete(blue).Is(409, "applied")
	w.delete(w.create(w.cluster+"/networks", "unapplied", networkSpec)).Is(204)

	w.create(w.cluster+"/provider-networks", "uplink", providerSpec)
	w.post(w.cluster+"/apply", "").Is(204)
	var objects []string
	for _, r := range w.status(w.cluster, "").Cluster.Resources {
		objects = append(objects, r.GVK.Kind+" "+r.Name)
	}
	assert.ElementsMatch(t, []string{
		"Network blue", "NetworkAttachmentDefinition blue", "ProviderNetwork uplink", "NetworkAttachmentDefinition uplink",
	}, objects)

	w.post(w.cluster+"/stop", "").Is(204)
	w.awaitStatus(w.cluster, "InstantiateFailed")
	w.post(w.cluster+"/stop", "").Is(409)
	w.delete(blue).Is(409, "applied")

	w.post(w.cluster+"/terminate", "").Is(204)
	w.awaitStatus(w.cluster, "Terminated")
	w.post(w.cluster+"/terminate", "").Is(204)
	w.delete(blue).Is(204)
	assert.Equal(t, []string{"Created/0", "Applied/1", "Applied/2", "InstantiateStopped/0", "Terminated/0"}, w.status(w.cluster, "").history())
}

func TestAppliedClusterCannotBeDeleted(t *testing.T) {
	w := newWorld(t)
	cluster := w.upload(w.provider+"/clusters", "riga", "", kubeconfig())
	w.post(cluster+"/apply", "").Is(204)
	w.delete(cluster).Is(409, "Applied")
	w.post(cluster+"/terminate", "").Is(204)
	w.delete(cluster).Is(204)
	for _, action := range []string{"apply", "terminate", "stop"} {
		w.post(cluster+"/"+action, "").Is(404, "riga")
	}
	w.get(cluster+"/status").Is(404, "riga")
}

func TestLiveGroupHoldsItsNetworks(t *testing.T) {
	w := newWorld(t)
	blue, red := w.create(w.cluster+"/networks", "blue", networkSpec), w.create(w.cluster+"/networks", "red", networkSpec)
	w.post(w.cluster+"/apply", "").Is(204)
	w.instantiate().Is(202)

	moved := strings.ReplaceAll(networkSpec, "10.7.", "10.8.")
	w.put(blue, harness.Doc("blue", moved)).Is(409, "rollout")
	w.delete(blue).Is(409, "rollout")
	w.post(w.cluster+"/terminate", "").Is(409, "rollout")
	w.put(blue, `{"metadata":{"name":"blue","description":"harmless"},"spec":`+networkSpec+`}`).Is(201)
	w.put(red, harness.Doc("red", moved)).Is(201)
	w.post(w.cluster+"/apply", "").Is(204)

	w.act("terminate").Is(202)
	w.post(w.cluster+"/terminate", "").Is(204)
	w.delete(blue).Is(204)
}

func TestBothKindsOfNetworkShareTheirNames(t *testing.T) {
	w := newWorld(t)
	w.create(w.cluster+"/networks", "blue", networkSpec)
	w.create(w.cluster+"/provider-networks", "uplink", providerSpec)
	w.post(w.cluster+"/provider-networks", harness.Doc("blue", providerSpec)).Is(409, "blue")
	w.put(w.cluster+"/networks/uplink", harness.Doc("uplink", networkSpec)).Is(409, "uplink")
}

func TestProviderNetworkIsSpelledAsTheCNIWantsIt(t *testing.T) {
	w := newWorld(t)
	w.create(w.cluster+"/provider-networks", "uplink", `{"cniType":"ovn4nfv","ipv4Subnets":[{"name":"s","subnet":"10.8.0.0/24"}],
		"providerNetType":"direct","vlan":{"vlanId":"0","providerInterfaceName":"ens4","vlanNodeSelector":"ALL"}}`)
	w.get(w.cluster+"/provider-networks/uplink").Is(200, `"providerNetType":"direct"`, `"vlanID":"0"`, `"gateway":""`)
	w.post(w.cluster+"/apply", "").Is(204)
	reply := w.get(w.cluster+"/status?output=detail").Is(200,
		`"providerNetType":"DIRECT"`, `"direct":{"directNodeSelector":"all","providerInterfaceName":"ens4"}`, `"gateway":"10.8.0.1/24"`)
	assert.NotContains(t, reply.Body, "vlan")
}

func TestIPv6SubnetsAreDeliveredAndCheckAddresses(t *testing.T) {
	w := newWorld(t)
	w.create(w.cluster+"/networks", "blue", dualStackSpec)
	w.create(w.cluster+"/networks", "only6", `{"cniType":"ovn4nfv","ipv6Subnets":[{"name":"s","subnet":"fd00:8::/64"}]}`)
	w.post(w.cluster+"/apply", "").Is(204)
	w.get(w.cluster+"/status?output=detail").Is(200, `"ipv6Subnets":[{`, `"gateway":"fd00:8::1/64"`, `"ipv4Subnets":[]`)

	try := func(address string) harness.Reply {
		w.replace(w.workload+"/interfaces", "net1", strings.Replace(interfaceSpec, "10.7.0.20", address, 1))
		return w.instantiate()
	}
	try("fd00:9::20").Is(400, "choose an address in fd00:7::/64")
	try("fd00:7::1").Is(400, "gateway")
	try("fd00:7::").Is(400, "subnet's own")
	assert.NotContains(t, try("fd00:7::20").Is(202).Warnings(), "first subnet")
	w.get(w.cluster+"/networks/blue/addresses").Is(200, "fd00:7::20")
}
