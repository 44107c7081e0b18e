package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"emco/kud/e2e/harness"
)

// page is the group's in the console.
func (g *group) page() string {
	return strings.NewReplacer("/projects/", "/ui/groups/", "/composite-apps/", "/", "/deployment-intent-groups/", "/").Replace(g.path)
}

func TestTheFirewallsAddressIsChangedInTheConsole(t *testing.T) {
	t.Parallel()
	server, dir := programs.ServeFor(t), t.TempDir()
	b := newBrowser(t, server)
	b.open("/")
	b.shows("No projects yet", "emcoctl apply")
	b.picture("empty")
	b.press("Clusters")
	b.shows("No clusters yet")

	w := &world{t: t, server: server, name: "vfw"}
	w.one = newSite(w, fleet.Clusters[0])
	example, values := filepath.Join(programs.Root, "kud", "examples", "vfw"), filepath.Join(dir, "values.yaml")
	require.NoError(t, exec.CommandContext(t.Context(), filepath.Join(example, "package"), dir).Run())
	require.NoError(t, os.WriteFile(values, fmt.Appendf(nil, "{Archives: %q, Clusters: [{Name: oslo, Kubeconfig: %q}, {Name: riga, Kubeconfig: %q}]}",
		dir, w.one.Kubeconfig, fleet.Clusters[1].Kubeconfig), 0o600))
	output, err := programs.Emcoctl(t, server, example, "apply", "--stop", "--wait=ready", "-v", "values.yaml", "-v", values, "-f", "sites.yaml", "-f", "app.yaml")
	require.NoError(t, err, output)
	old, sink := w.one.running("vfw-firewall", "172.30.10.10", "172.30.20.10", "172.30.30.10"), w.one.running("vfw-sink", "172.30.20.20")

	b.open("/ui/clusters")
	b.shows("2 clusters, all reachable", "v1.34", "edge")
	b.picture("clusters")
	b.press("oslo")
	b.shows("Networks of oslo", "172.30.30.10")
	assert.Equal(t, []string{"vfw-source", "vfw-outside", "vfw-firewall", "vfw-inside", "vfw-sink"}, evaluate[[]string](t, b, `{
		const names = [...document.querySelectorAll("svg .name")], top = Math.min(...names.map((e) => +e.getAttribute("y")));
		names.filter((e) => +e.getAttribute("y") === top).sort((a, b) => a.getAttribute("x") - b.getAttribute("x")).map((e) => e.textContent) }`))
	b.picture("networks")

	b.press("vfw / edge")
	const field = "Address of net3 of vfw-firewall"
	b.enter(field, "172.30.30\r")
	b.shows("ipAddress")
	b.picture("interfaces")
	b.enter(field, "172.30.30.11\r")
	b.shows("The pending update", "Deployment vfw-firewall on vfw+oslo, vfw+riga", "172.30.30.11")
	assert.Equal(t, []string{"172.30.30.10", "172.30.30.11"}, evaluate[[]string](t, b, `[...document.querySelectorAll("mark")].map((e) => e.textContent)`))
	b.picture("plan")
	b.press("Update")
	b.shows("Will restart")
	b.press("Cancel")
	assert.Equal(t, old.UID, w.one.running("vfw-firewall", "172.30.10.10", "172.30.20.10", "172.30.30.10").UID)
	b.take("Update", "Update", "Its pods end before the new ones start", old.Name)
	b.shows("firewall on vfw+oslo", "Pod "+old.Name+" has gone")
	pod := w.one.running("vfw-firewall", "172.30.10.10", "172.30.20.10", "172.30.30.11")
	b.shows("Pod "+pod.Name+" has appeared", "is ready")
	b.picture("replaced")
	assert.Equal(t, sink.UID, w.one.running("vfw-sink", "172.30.20.20").UID)
	assert.Empty(t, w.one.violations())

	b.press("History")
	b.shows("Releases 172.30.30.10 on vfw-management. Takes 172.30.30.11", "\n+")
	b.picture("history")
	b.take("Roll back to revision 1", "Roll back", "Will restart", pod.Name)
	b.shows("Pod " + pod.Name + " has gone")
	b.open("/ui/groups/vfw/vfw/v1/edge/changes?from=1&to=3")
	b.shows("Rollback to 1", "These two are alike")

	server.Kill()
	b.shows("Connection lost", "Rollback to 1")
	b.picture("lost")
	require.NoError(t, server.Start(t.Context()))
	harness.Eventually(t, func(c *assert.CollectT) {
		assert.NotContains(c, evaluate[string](c, b, "document.body.innerText"), "Connection lost")
	})
	b.take("Terminate", "Terminate", "Will go", "Deployment vfw-sink", sink.Name)
	b.shows("Terminated", "Instantiate the group to deploy it again")
	assert.Empty(t, w.one.pods(t, "vfw-sink"))
}

func TestACrowdedClusterIsReadableInTheConsole(t *testing.T) {
	t.Parallel()
	g := worldOn(t, programs.ServeFor(t)).group("v1")
	g.networks(g.one)
	for i, name := range []string{"gateway", "firewall", "probe", "flow-collector-primary", "flow-collector-secondary", "archive", "billing"} {
		g.run(name, deployment(name))
		g.attach(name, "Deployment", name, []string{fmt.Sprint("10.1.0.", 10+i), "b"}[:max(1, 2-i/2)]...)
	}
	g.finish("instantiate")

	b := newBrowser(t, g.server)
	b.open("/ui/clusters/local/cluster1")
	b.shows("drawn in several places", "10.1.0.16")
	assert.Empty(t, evaluate[[]string](t, b, `{
		const parts = [...document.querySelectorAll("svg rect, svg .interface")].map((e) => [e, e.getBoundingClientRect()]), frame = document.querySelector("figure").getBoundingClientRect();
		const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
		parts.filter(([e, a]) => a.right > frame.right || a.bottom > frame.bottom || parts.some(([other, b]) => other !== e && meet(a, b))).map(([e]) => e.parentNode.textContent) }`))
	b.picture("crowded")
	b.open(g.page())
	b.shows("1 ready")
	b.picture("apps")

	b.press("Interfaces")
	b.enter(g.own("Address of eth1 of $-gateway"), "10.1.0.50")
	b.enter(g.own("Address of eth1 of $-probe"), "10.1.0.51")
	b.press("Save and plan")
	b.shows("2 to replace")
	g.finish("update")
	b.shows("Nothing is pending")
}

func TestARolloutIsFollowedAndSteeredInTheConsole(t *testing.T) {
	t.Parallel()
	w := worldOn(t, programs.ServeFor(t))
	calm, g := w.group("v1"), w.group("v2")
	calm.run("app", configMap("calm", "1"))
	calm.finish("instantiate")
	g.chart("web", web("v1"))
	g.place("web", g.one, g.two)
	g.strategies(`"waves":{"promotion":"manual"}`)
	w.do(post, g.app+"/deployment-intent-groups", doc("fresh", `{"profile":"p","version":"r","logical-cloud":"admin"}`)).Is(201)

	b := newBrowser(t, w.server)
	b.open("/ui/")
	b.press("fresh")
	b.shows("not approved yet")
	b.take("Approve", "Approve", "No cluster is touched")
	b.shows("Nothing is deployed yet")

	b.open(g.page())
	b.take("Instantiate", "Instantiate", "Nothing restarts, and nothing goes", "Wave 2: local+cluster2")
	b.shows("Awaiting promotion", "1 ready", "1 not started", "Waiting")
	b.picture("rollout")
	b.take("Pause", "Pause", "No more clusters are started")
	g.rollout("Paused")
	b.take("Resume", "Resume", "1 to create")
	b.take("Promote", "Promote", "1 to create")
	g.rollout("Completed")

	pod := g.one.running("$-web")
	g.chart("web", web("unpullable"))
	b.take("Update", "Update", "Its pods restart by its own strategy")
	b.press("Groups")
	b.shows("1 troubled")
	assert.Contains(t, evaluate[string](t, b, `document.querySelector("tbody th").innerText`), "c v2")
	b.picture("groups")
	b.press("g")
	b.focus("web on local+cluster1: Not ready")
	b.picture("grid")
	b.press("web on local+cluster1: Not ready")
	b.shows(g.own("$-web"), "Deployment", "ImagePull")
	b.picture("cell")
	b.take("Abort", "Abort", "Will restart", "on local+cluster1.")
	b.shows("Aborted")
	assert.Equal(t, pod.UID, g.one.running("$-web").UID)
}

func TestAViewerChangesNothingInTheConsole(t *testing.T) {
	t.Parallel()
	const adminToken, viewerToken, markup = "token-of-the-admin", "token-of-the-viewer", `<img src=x onerror="alert(1)"><b>bold</b>`
	tokens, audit := filepath.Join(t.TempDir(), "tokens"), filepath.Join(t.TempDir(), "audit")
	require.NoError(t, os.WriteFile(tokens, []byte(adminToken+" root admin"), 0o600))
	server := programs.ServeFor(t, "--token-file", tokens, "--audit-log", audit)
	w := worldOn(t, server.As(adminToken))
	require.NoError(t, os.WriteFile(tokens, fmt.Appendf(nil, "%s root admin\n%s vera viewer:%s", adminToken, viewerToken, w.name), 0o600))
	w.networks(w.one)
	g := w.group("v1")
	g.run("fw", deployment("fw"))
	g.attach("fw", "Deployment", "fw", "10.1.0.5")
	g.finish("instantiate")
	g.attach("fw", "Deployment", "fw", "10.1.0.6")
	g.finish("update")
	description, err := json.Marshal(markup)
	require.NoError(t, err)
	g.do(post, g.path+"/rollback", `{"metadata":{"description":`+string(description)+`},"spec":{"revision":"1"}}`).Is(202)
	harness.Eventually(t, func(c *assert.CollectT) { server.As(viewerToken).Do(c, get, "/whoami", "").Is(200) })

	b := newBrowser(t, server)
	b.open(g.page() + "/changes")
	b.enter("Token", "not-a-token-at-all\r")
	b.shows("the token is not known")
	b.picture("sign-in")
	b.enter("Token", viewerToken+"\r")
	b.shows("vera", markup, "Only editors see the lines")
	assert.Zero(t, evaluate[int](t, b, `document.querySelectorAll("main img, main b").length`))
	assert.Contains(t, evaluate[string](t, b, `try { document.body.innerHTML = "x" } catch (error) { error.message }`), "TrustedHTML")
	harness.Eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, evaluate[string](c, b, `sessionStorage.getItem("faults") ?? ""`), "trusted-types")
	})
	evaluate[bool](t, b, `sessionStorage.removeItem("faults"), true`)

	for _, view := range [][2]string{{"", "local+cluster1"}, {"/interfaces", "10.1.0.6"}, {"/plan", "Only editors see plans"}, {"/changes", "Compare"}, {"/on/local+cluster1/fw", "Deployment"}} {
		b.open(g.page() + view[0])
		b.shows(view[1], "You are a viewer")
		assert.Empty(t, evaluate[[]string](t, b, `[...document.querySelectorAll("main button:not(.chip), main form")].map((e) => e.innerText)`), view[0])
	}
	logged, err := os.ReadFile(audit)
	require.NoError(t, err)
	assert.NotContains(t, string(logged), "vera", "the pages have asked for nothing that a viewer may not")

	// The pages' own way to the API gives a viewer no more.
	for _, action := range []string{"approve", "instantiate", "update", "promote", "pause", "resume", "abort", "rollback", "terminate", "plan"} {
		evaluate[bool](t, b, `import("/ui/assets/api.js").then((api) => api.post(%s)).catch((error) => document.body.append(%s + " " + error.code)), true`, g.path+"/"+action, action)
		b.shows(action + " 403")
	}
	assert.Len(t, g.history(), 3)

	b.press("Sign out")
	b.shows("Sign in")
	assert.Empty(t, evaluate[string](t, b, `sessionStorage.getItem("token") ?? ""`))
	reply, err := http.Get(server.URL + "/ui/")
	require.NoError(t, err)
	require.NoError(t, reply.Body.Close())
	assert.Contains(t, reply.Header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
}
