package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"emco/kud/e2e/harness"
)

const (
	byLabel = `[{"provider-name":"local","cluster-label-name":"$"}]`
	briskly = `"rebalancing":{"interval":"1s"}`
)

// label gives the cluster a label, which has the world's name at $.
func (s site) label(name string) {
	s.w.do(post, s.path()+"/labels", s.w.own(`{"label-name":"`+name+`"}`)).Is(201)
}

func (s site) unlabel(name string) { s.w.do(del, s.path()+"/labels/"+s.w.own(name), "").Is(204) }

// lacks waits until an object is gone.
func (s site) lacks(resource schema.GroupVersionResource, name string) {
	s.w.t.Helper()
	harness.Eventually(s.w.t, func(c *assert.CollectT) { assert.Nil(c, s.object(resource, name)) })
}

// outlook waits until what status says of rebalancing has the texts.
func (g *group) outlook(texts ...string) (o outlook) {
	g.t.Helper()
	g.eventually(func(c *assert.CollectT, s status) {
		o = s.Rebalance
		for _, text := range texts {
			assert.Contains(c, fmt.Sprint(o), g.own(text))
		}
	})
	return o
}

func TestAppsFollowLabelsAndNoEditGoesAlong(t *testing.T) {
	g := newWorld(t).group("v1")
	g.one.label("$")
	g.two.label("$-large")
	g.chart("app", configMap("a", "1"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: $-random}, data: {value: '{{ randAlpha 9 }}'} }")
	g.placement("app", `{"allOf":`+byLabel+`}`)
	intent := g.path + "/generic-k8s-intents/tune"
	g.store(intent, doc("tune", ""))
	g.store(g.path+"/intents/tune", doc("tune", `{"intent":{"gac":"tune"}}`))
	form := func(path, name, spec string) {
		g.server.Form(t, put, intent+path, harness.Part{Field: "metadata", Content: doc(name, g.own(spec))}).Is(201)
	}
	form("/resources/a", "a", `{"appname":"app","newobject":"false","resourcegvk":{"apiversion":"v1","kind":"ConfigMap","name":"$-a"}}`)
	customize := func(value string) {
		form("/resources/a/customizations/c", "c", `{"clusterspecific":"true","clusterinfo":{"scope":"label","clusterprovider":"local","clusterlabel":"$-large","mode":"allow"},`+
			`"patchJson":[{"op":"replace","path":"/data/value","value":"`+value+`"}]}`)
	}
	customize("large")
	g.finish("instantiate")
	// At this interval only an event can move the app.
	g.strategies(`"followLabels":{},"rebalancing":{"interval":"1h","maxEvictions":2}`)

	g.chart("app", configMap("a", "edited"))
	customize("edited")
	g.place("app", g.one)
	assert.Empty(t, g.one.written(func() {
		g.two.label("$")
		g.two.has("$-a", "large")
		g.reaches("Instantiated")
	}))
	g.one.unlabel("$")
	g.one.lacks(configMaps, "$-a")
	history := g.history()
	require.Len(t, history, 3)
	assert.Equal(t, historyEntry{2, "rebalance", "app app is added to local+cluster2", "", false}, history[1])
	assert.Equal(t, historyEntry{3, "rebalance", "app app leaves local+cluster1", "cluster local+cluster1: it no longer matches the app's placement", false}, history[2])

	g.two.unlabel("$")
	g.outlook("matches no cluster", "stays where it is")
	g.two.has("$-a", "large")
}

func TestAFailoverMakesBeforeItBreaksAndCleansUp(t *testing.T) {
	t.Parallel()
	g := worldOn(t, programs.ServeFor(t)).group("v1")
	g.chart("web", web("v1"))
	g.one.label("$")
	g.two.label("$")
	g.placement("web", `{"anyOf":`+byLabel+`}`)
	g.strategies(`"failover":{"unreachableFor":"1s"},"rebalancing":{"interval":"1s","maxUnhealthy":0}`)
	line := g.one.line()
	g.finish("instantiate")
	g.one.running("$-web")

	line.sever()
	g.outlook("nothing is moved while 1 of 2 clusters are unreachable", "it has been unreachable for over 1s")
	g.act("plan").Is(200, "this plan goes by what was last delivered")
	assert.Empty(t, g.two.writes())
	g.strategies(`"failover":{"unreachableFor":"1s"},` + briskly)
	g.two.running("$-web")
	harness.Eventually(t, func(c *assert.CollectT) { assert.Len(c, g.history(), 3) })
	history := g.history()
	assert.Equal(t, []string{"app web is added to local+cluster2", "app web leaves local+cluster1"}, []string{history[1].Description, history[2].Description})
	assert.Contains(t, history[1].Reason, "cluster local+cluster1: it has been unreachable")
	g.reaches("Instantiating", "local+cluster1")
	g.one.running("$-web")

	g.server.Kill()
	require.NoError(t, g.server.Start(t.Context()))
	line.toggle()
	g.reaches("Instantiated")
	assert.Empty(t, g.one.pods(t, "$-web"))
	assert.Empty(t, g.two.written(func() { g.finish("update") }), "the app stays where it has gone")
	assert.Nil(t, g.one.object(deployments, "$-web"))
}

// runsOnlyBeside is a Deployment whose pod crashes on a cluster that lacks a ConfigMap.
func runsOnlyBeside(configMap string) string {
	return web(`'{{ if lookup "v1" "ConfigMap" "default" "` + configMap + `" }}v1{{ else }}crashing{{ end }}'`)
}

func TestAnAppLeavesAClusterWhereItFailsOnlyForOneWhereItRuns(t *testing.T) {
	g := newWorld(t).group("v1")
	g.chart("web", runsOnlyBeside("$-ok"))
	g.two.create(configMaps, "$-ok", configMap("ok", ""))
	g.place("web", g.one, g.two)
	g.strategies(`"pick":{"count":1},"failover":{"failingFor":"1s"},"rebalancing":{"interval":"1s","dryRun":true}`)
	g.finish("instantiate")

	o := g.outlook("dry run", "the app has been failing there for over 1s")
	require.Len(t, o.Moves, 2)
	assert.Equal(t, move{Action: "add", App: "web", Cluster: "local+cluster2"}, o.Moves[0])
	assert.Equal(t, "until the app is ready on cluster local+cluster2", o.Moves[1].Waits)
	output, err := programs.Emcoctl(t, g.server, "", "rebalance", g.path, "--dry-run")
	require.NoError(t, err, output)
	assert.Contains(t, output, "add app web to local+cluster2")
	assert.Len(t, g.history(), 1)
	assert.Empty(t, g.two.writes())

	g.act("rebalance").Is(200, `"action":"add"`)
	g.two.running("$-web")
	assert.NotNil(t, g.one.object(deployments, "$-web"))
	g.strategies(`"failover":{"failingFor":"1s"},` + briskly)
	g.one.lacks(deployments, "$-web")
	g.outlook("local+cluster1 the app has been failing there")
}

// onOneWire gives both clusters the network $-a on the same VLAN, and the group a pod with a static address there.
func (g *group) onOneWire() {
	for _, s := range g.sites() {
		g.do(post, s.path()+"/provider-networks", doc(g.own("$-a"), `{"cniType":"ovn4nfv","ipv4Subnets":[{"name":"s","subnet":"10.1.0.0/24"}],`+
			`"providerNetType":"VLAN","vlan":{"vlanId":"77","providerInterfaceName":"eth9","vlanNodeSelector":"any"}}`)).Is(201)
		g.do(post, s.path()+"/apply", "").Is(204)
	}
	g.chart("fw", deployment("fw"))
	g.attach("fw", "Deployment", "fw", "10.1.0.5")
}

func TestAnAddressOnASharedVLANHasOneHolder(t *testing.T) {
	t.Parallel()
	g := worldOn(t, programs.ServeFor(t)).group("v1")
	line := g.two.line()
	g.onOneWire()
	g.one.label("$")
	g.placement("fw", `{"allOf":`+byLabel+`}`)
	const rebalancers = `"followLabels":{},"drain":{},"failover":{"unreachableFor":"1s"},` + briskly
	g.strategies(rebalancers)
	g.finish("instantiate")
	pod := g.one.running("$-fw", "10.1.0.5")

	g.two.label("$")
	g.outlook("while cluster local+cluster1 has 10.1.0.5 on $-a on the same VLAN")
	g.strategies(`"pick":{},` + rebalancers)
	g.finish("update")

	// A drain breaks first, and the pod's end is what counts.
	hold := func(pod corev1.Pod, finalizers string) {
		g.one.patch(pods, pod.Name, `{"metadata":{"finalizers":`+finalizers+`}}`)
	}
	hold(pod, `["test/hold"]`)
	g.one.label("maintenance")
	g.reaches("Instantiating", "it waits until cluster local+cluster1 has let go of 10.1.0.5")
	harness.Eventually(t, func(c *assert.CollectT) { assert.NotNil(c, g.one.object(pods, pod.Name).GetDeletionTimestamp()) })
	g.act("update").Is(202)
	g.reaches("Instantiating", "it waits until cluster local+cluster1")
	assert.Nil(t, g.two.object(deployments, "$-fw"))
	hold(pod, "null")
	g.two.running("$-fw", "10.1.0.5")
	g.one.gone(pod)
	g.one.unlabel("maintenance")
	g.reaches("Instantiated")

	// Of a cluster that does not answer, only an operator can say so.
	line.sever()
	o := g.outlook("local+cluster1 local+cluster2 10.1.0.5")
	require.Len(t, o.Waits, 1)
	g.server.Kill()
	require.NoError(t, g.server.Start(t.Context()))
	g.reaches("Instantiating", "it waits until cluster local+cluster2")
	assert.Nil(t, g.one.object(deployments, "$-fw"))
	g.do(post, g.path+"/release", `{"spec":{"cluster":"local+cluster1"}}`).Is(409, "no cluster")
	output, err := programs.Emcoctl(t, g.server, "", "release", g.path, "local+cluster2")
	require.NoError(t, err, output)
	g.one.running("$-fw", "10.1.0.5")

	// Nothing breaks for a successor that does not answer.
	g.one.label("maintenance")
	g.outlook("for the cluster to answer")
	pod = g.one.running("$-fw", "10.1.0.5")
	g.one.unlabel("maintenance")
	g.strategies(`"pick":{},"drain":{}`)
	line.toggle()
	g.reaches("Instantiated")
	assert.Empty(t, g.two.pods(t, "$-fw"))

	// A rollback to where the app ran before waits too.
	hold(pod, `["test/hold"]`)
	assert.Contains(t, g.do(post, g.path+"/rollback", `{"spec":{"revision":"3"}}`).Is(202).Warnings(), "cluster local+cluster2 waits until local+cluster1 has let go")
	g.reaches("Instantiating", "it waits until cluster local+cluster1")
	hold(pod, "null")
	g.two.running("$-fw", "10.1.0.5")
}

func TestAnUpdateInTheMiddleOfAMoveKeepsTheCopyThatRuns(t *testing.T) {
	g := newWorld(t).group("v1")
	g.chart("web", runsOnlyBeside("$-ok"))
	g.one.create(configMaps, "$-ok", configMap("ok", ""))
	g.place("web", g.one, g.two)
	g.strategies(`"pick":{},"drain":{"label":"$"},` + briskly)
	g.finish("instantiate")
	pod := g.one.running("$-web")
	g.one.label("$")
	g.outlook("until the app is ready on cluster local+cluster2")
	g.finish("update")
	assert.Equal(t, pod.UID, g.one.running("$-web").UID)

	g.two.create(configMaps, "$-ok", configMap("ok", ""))
	g.act("update").Is(202)
	g.one.lacks(deployments, "$-web")
	g.two.running("$-web")
}

func TestAnAppFailsOverFromAClusterThatItsRolloutWaitsFor(t *testing.T) {
	t.Parallel()
	g := worldOn(t, programs.ServeFor(t)).group("v1")
	line := g.one.line()
	g.chart("app", configMap("a", "1"))
	g.place("app", g.one, g.two)
	g.strategies(`"pick":{},"waves":{}`)
	g.act("instantiate").Is(202)
	g.rollout("Completed")
	line.sever()
	g.chart("app", configMap("a", "2"))
	g.act("update").Is(202)
	g.rollout("Progressing", "none has shown that the revision works")
	g.strategies(`"pick":{},"waves":{},"failover":{"unreachableFor":"1s"},` + briskly)
	g.two.has("$-a", "2")
	g.rollout("Completed")
}

func TestPlacementByNetworksAndRegions(t *testing.T) {
	g := newWorld(t).group("v1")
	g.networks(g.two)
	g.chart("fw", deployment("fw"))
	g.place("fw", g.one, g.two)
	g.attach("fw", "Deployment", "fw", "a")
	g.strategies(`"networks":{},"pick":{"count":2}`)
	assert.Contains(t, g.act("instantiate").Is(202).Warnings(), g.own("cluster local+cluster1 is left out, as the network $-a is not applied there"))
	g.reaches("Instantiated")
	assert.Nil(t, g.one.object(deployments, "$-fw"))

	g.networks(g.one)
	g.strategies(`"networks":{},"spread":{"key":"$-region"}`)
	g.act("update").Is(400, "leaves app \"fw\" no cluster", "no key-value pair")
	region := func(s site, value string) {
		g.store(s.path()+g.own("/kv-pairs/$"), doc(g.name, g.own(`{"kv":[{"$-region":"`+value+`"}]}`)))
	}
	region(g.one, "north")
	region(g.two, "north")
	assert.Empty(t, g.two.written(func() { g.finish("update") }))
	assert.Nil(t, g.one.object(deployments, "$-fw"), "the cluster that has the app serves as well as the first by name")
	region(g.one, "south")
	g.finish("update")
	assert.NotNil(t, g.one.object(deployments, "$-fw"))
}
