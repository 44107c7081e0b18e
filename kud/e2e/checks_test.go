package e2e

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"emco/kud/e2e/harness"
)

func TestMistakesAreRefusedBeforeAnyClusterIsWrittenTo(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		spoil func(*group)
		code  int
		says  []string
	}{
		"a name without the release": {func(g *group) {
			g.store(g.workloadIntent("w"), doc("w", `{"application-name":"app","workload-resource":"w","type":"Deployment"}`))
		}, 400, []string{`workload intent "w"`, "Deployment $-other, Deployment $-w"}},
		"outside the subnet": {func(g *group) { g.attach("app", "Deployment", "w", "10.9.0.5") }, 400, []string{`interface "eth1"`, "choose an address in 10.1.0.0/24"}},
		"the gateway":        {func(g *group) { g.attach("app", "Deployment", "w", "10.1.0.1") }, 400, []string{`interface "eth1"`, "gateway"}},
		"the broadcast":      {func(g *group) { g.attach("app", "Deployment", "w", "10.1.0.255") }, 400, []string{`interface "eth1"`, "broadcast"}},
		"in the chart, outside the subnet": {func(g *group) {
			g.chart("app", deployment("w"), workload{kind: "Deployment", name: "other", annotations: nodus("10.9.0.5")}.String())
		}, 400, []string{"$-other of app app (in its chart's annotation)", "outside"}},
		"a device twice": {func(g *group) {
			g.store(g.workloadIntent("w")+"/interfaces/again", doc("again", g.own(`{"interface":"eth1","name":"$-b"}`)))
		}, 400, []string{`"eth1" and "again"`, "another name"}},
		"a device that the chart has": {func(g *group) {
			g.chart("app", workload{kind: "Deployment", name: "w", annotations: nodus("10.1.0.7")}.String())
			g.store(g.workloadIntent("w")+"/interfaces/again", doc("again", g.own(`{"interface":"net1","name":"$-b"}`)))
		}, 400, []string{`interface "again"`, "net1 is on both"}},
		"several replicas": {func(g *group) {
			g.chart("app", workload{kind: "Deployment", name: "w", spec: "replicas: 2,"}.String())
		}, 400, []string{`interface "eth1"`, "2 replicas", "leave the address out"}},
		"several completions": {func(g *group) {
			g.chart("app", deployment("w"), workload{kind: "Job", name: "other", spec: "completions: 3,", annotations: nodus("10.1.0.7")}.String())
		}, 400, []string{"3 completions"}},
		"held by this group": {func(g *group) { g.attach("app", "Deployment", "other", "10.1.0.5") }, 409, []string{"$-other", "$-w", "another address"}},
		"held by this pod":   {func(g *group) { g.attach("app", "Deployment", "w", "10.1.0.5", "10.1.0.5") }, 409, []string{`"eth1"`, `"eth2"`}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			g := newWorld(t).group("v1")
			g.networks(g.one)
			g.await(g.one.path(), "Instantiated")
			g.run("app", deployment("w"), deployment("other"))
			g.attach("app", "Deployment", "w", "10.1.0.5")
			c.spoil(g)
			assert.Empty(t, g.one.written(func() {
				for _, text := range c.says {
					g.act("plan").Is(c.code, g.own(text))
					g.act("instantiate").Is(c.code, g.own(text))
				}
			}))
			assert.Empty(t, g.revisions())
		})
	}
}

type heldAddress struct {
	Address, Group, Name, Interface, Intent string
	Releasing                               bool
}

func (s site) held(network string) []heldAddress {
	return harness.Decode[[]heldAddress](s.w.do(get, s.path()+s.w.own(network)+"/addresses", "").Is(200))
}

func TestAnAddressHasOneHolderUntilItsPodIsGone(t *testing.T) {
	w := newWorld(t)
	w.networks(w.one)
	groups, codes := make([]*group, 4), make([]int, 4)
	for i := range groups {
		groups[i] = w.group(fmt.Sprint("v", i))
		groups[i].run("app", workload{kind: "Deployment", name: fmt.Sprint("w", i), annotations: "kud.emco/terminate-after: 1h,"}.String())
		groups[i].attach("app", "Deployment", fmt.Sprint("w", i), "10.1.0.5")
	}
	assert.Empty(t, w.one.held("/networks/$-a"), "an intent claims nothing")
	var race sync.WaitGroup
	for i, g := range groups {
		race.Go(func() { codes[i] = g.act("instantiate").Code })
	}
	race.Wait()
	assert.Equal(t, []int{202, 409, 409, 409}, slices.Sorted(slices.Values(codes)))
	won := slices.Index(codes, 202)
	winner, loser, name := groups[won], groups[(won+1)%4], fmt.Sprint("w", won)
	loser.act("instantiate").Is(409, "10.1.0.5", winner.path, "choose another address")
	pod := w.one.running("$-"+name, "10.1.0.5")

	stranger := worldOn(t, shared).group("v1")
	stranger.run("app", workload{kind: "Deployment", name: "w", annotations: w.own(nodus("10.1.0.5"))}.String())
	assert.NotContains(t, stranger.act("instantiate").Is(409, "another project").Body, winner.path)

	winner.chart("app", deployment(name))
	winner.attach("app", "Deployment", name, "10.1.0.10")
	winner.act("update").Is(202)
	winner.reaches("Instantiating", "waiting for the old pod "+pod.Name)
	assert.Equal(t, []heldAddress{
		{"10.1.0.5", winner.path, w.own("$-" + name), "eth1", "eth1", true},
		{"10.1.0.10", winner.path, w.own("$-" + name), "eth1", "eth1", false},
	}, w.one.held("/networks/$-a"))
	loser.act("plan").Is(200, "has not released yet")

	// The request waits for the pod, which the referee holds it to.
	race.Go(func() { loser.act("instantiate").Is(202) })
	w.one.patch(pods, pod.Name, `{"metadata":{"annotations":{"kud.emco/terminate-after":"1ms"}}}`)
	race.Wait()
	w.one.running(fmt.Sprint("$-w", (won+1)%4), "10.1.0.5")
	winner.finish("terminate")
	harness.Eventually(t, func(c *assert.CollectT) { assert.Len(c, w.one.held("/networks/$-a"), 1) })
}

func TestDoubtsAreWarnings(t *testing.T) {
	g := newWorld(t).group("v1")
	g.run("app", workload{kind: "DaemonSet", name: "w"}.String())
	g.attach("app", "DaemonSet", "w", "10.1.0.5")
	warnings := g.act("instantiate").Is(202).Warnings()
	assert.Contains(t, warnings, g.own("$-a, which ncm does not know"))
	assert.Contains(t, warnings, "only one node")
}

func TestOneAppRunsOnTwoSitesOfOneVLAN(t *testing.T) {
	w := newWorld(t)
	vlan := fmt.Sprintf(`{"cniType":"ovn4nfv","ipv4Subnets":[{"name":"s","subnet":"10.1.0.0/24"}],"providerNetType":"VLAN",
		"vlan":{"vlanID":%q,"providerInterfaceName":"ens4","vlanNodeSelector":"any"}}`, w.name[1:])
	for _, s := range w.sites() {
		w.do(post, s.path()+"/provider-networks", doc(w.own("$-a"), vlan)).Is(201)
		w.do(post, s.path()+"/apply", "").Is(204)
	}
	g := w.group("v1")
	g.chart("app", deployment("w"))
	g.place("app", w.one, w.two)
	g.attach("app", "Deployment", "w", "10.1.0.5")
	assert.Contains(t, g.act("instantiate").Is(202).Warnings(), "share VLAN")
	first := w.one.running("$-w", "10.1.0.5")

	g.store(g.workloadIntent("w")+"/interfaces/eth1", doc("eth1", w.own(`{"interface":"eth1","name":"$-a","ipAddress":"10.1.0.5",
		"clusters":[{"cluster-provider":"local","cluster-name":"cluster2","ipAddress":"10.1.0.6"}]}`)))
	assert.Empty(t, g.act("update").Is(202).Warnings())
	g.reaches("Instantiated")
	assert.Equal(t, first.UID, w.one.running("$-w", "10.1.0.5").UID)
	w.two.running("$-w", "10.1.0.6")
	harness.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, []heldAddress{{"10.1.0.6", g.path, w.own("$-w"), "eth1", "eth1", false}}, w.two.held("/provider-networks/$-a"))
	})

	other := w.group("v2")
	other.run("app", deployment("other"))
	other.attach("app", "Deployment", "other", "10.1.0.6")
	assert.Contains(t, other.act("instantiate").Is(202).Warnings(), "same VLAN")
}

func TestARollbackIsCheckedAgainstTodaysNetworks(t *testing.T) {
	g := newWorld(t).group("v1")
	g.networks(g.one)
	g.run("app", deployment("w"))
	g.attach("app", "Deployment", "w", "10.1.0.5")
	g.finish("instantiate")
	g.attach("app", "Deployment", "w")
	g.finish("update")
	g.do(put, g.one.path()+g.own("/networks/$-a"), doc(g.own("$-a"), subnet("10.9.0"))).Is(201)
	g.rollback(1).Is(400, `interface "eth1"`, "10.9.0.0/24")
}
