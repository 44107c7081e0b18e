package api

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"emco/kud/e2e/harness"
)

const (
	groupSpec     = `{"profile":"edge","version":"r1","logical-cloud":"admin","override-values":[]}`
	networkSpec   = `{"cniType":"ovn4nfv","ipv4Subnets":[{"name":"s","subnet":"10.7.0.0/24","gateway":"10.7.0.1/24","excludeIps":""}]}`
	workloadSpec  = `{"application-name":"web","workload-resource":"r1-web","type":"Deployment"}`
	interfaceSpec = `{"interface":"net1","name":"blue","defaultGateway":"false","ipAddress":"10.7.0.20"}`
	providerSpec  = `{"cniType":"ovn4nfv","ipv4Subnets":[],"providerNetType":"VLAN","vlan":{"vlanID":"210",
		"providerInterfaceName":"ens4","logicalInterfaceName":"","vlanNodeSelector":"any","nodeLabelList":[]}}`
)

// client calls the shared server on behalf of one test.
type client struct{ t *testing.T }

func (c client) get(path string) harness.Reply { return server.Do(c.t, http.MethodGet, path, "") }

func (c client) post(path, body string) harness.Reply {
	return server.Do(c.t, http.MethodPost, path, body)
}

func (c client) put(path, body string) harness.Reply {
	return server.Do(c.t, http.MethodPut, path, body)
}

func (c client) delete(path string) harness.Reply {
	return server.Do(c.t, http.MethodDelete, path, "")
}

func (c client) accept(path, mediaType string) harness.Reply {
	return server.Send(c.t, harness.Request{Method: http.MethodGet, Path: path, Header: http.Header{"Accept": {mediaType}}})
}

// create posts a resource, and returns its path.
func (c client) create(collection, name, spec string) string {
	c.post(collection, harness.Doc(name, spec)).Is(201)
	return collection + "/" + name
}

// upload is create for a resource with a file.
func (c client) upload(collection, name, spec string, file []byte) string {
	server.Upload(c.t, http.MethodPost, collection, harness.Doc(name, spec), file).Is(201)
	return collection + "/" + name
}

var names atomic.Int64

func uniqueName() string { return fmt.Sprintf("n%d", names.Add(1)) }

// world is a group that is ready for approval: its app web is placed on the
// cluster oslo, with one interface on the network blue.
type world struct {
	client
	// name is that of both the project and the provider. The rest are paths.
	name                               string
	provider, cluster, project, cloud  string
	compositeApp, profile, group       string
	placement, networkIntent, workload string
}

func newWorld(t *testing.T) world {
	t.Helper()
	w := world{client: client{t}, name: uniqueName()}
	w.provider = w.create("/cluster-providers", w.name, "")
	w.cluster = w.upload(w.provider+"/clusters", "oslo", "", kubeconfig())
	w.project = w.create("/projects", w.name, "")
	w.cloud = w.create(w.project+"/logical-clouds", "admin", `{"level":"0"}`)
	w.create(w.cloud+"/cluster-references", "oslo", w.reference("oslo"))
	w.post(w.cloud+"/instantiate", "").Is(202)

	w.compositeApp = w.create(w.project+"/composite-apps", "store", `{"version":"v1"}`) + "/v1"
	w.profile = w.create(w.compositeApp+"/composite-profiles", "edge", "")
	w.group = w.create(w.compositeApp+"/deployment-intent-groups", "rollout", groupSpec)
	w.create(w.group+"/intents", "all", `{"intent":{"genericPlacementIntent":"spread","ovnaction":"nets"}}`)
	w.placement = w.create(w.group+"/generic-placement-intents", "spread", "")
	w.addApp("web", deploymentYAML, configMap("settings", "a"))
	w.networkIntent = w.create(w.group+"/network-controller-intent", "nets", "")
	w.workload = w.create(w.networkIntent+"/workload-intents", "web", workloadSpec)
	w.create(w.workload+"/interfaces", "net1", interfaceSpec)
	return w
}

// addApp adds an app with its profile, and places it on oslo.
func (w world) addApp(app string, templates ...string) {
	w.upload(w.compositeApp+"/apps", app, "", chartOf(w.t, app, templates...))
	w.upload(w.profile+"/profiles", app, `{"app-name":"`+app+`"}`, profileOf(w.t, ""))
	w.place(app, `{"allOf":[`+w.byName("oslo")+`]}`)
}

// addClusters registers clusters, and puts them in the logical cloud.
func (w world) addClusters(clusters ...string) {
	w.post(w.cloud+"/terminate", "").Is(200)
	for _, name := range clusters {
		w.upload(w.provider+"/clusters", name, "", kubeconfig())
		w.create(w.cloud+"/cluster-references", name, w.reference(name))
	}
	w.post(w.cloud+"/instantiate", "").Is(202)
}

func (w world) label(cluster, label string) {
	w.post(w.provider+"/clusters/"+cluster+"/labels", `{"label-name":"`+label+`"}`).Is(201)
}

func (w world) place(app, intent string) {
	w.replace(w.placement+"/app-intents", app, `{"app-name":"`+app+`","intent":`+intent+`}`)
}

// replace writes a resource whether or not it exists.
func (w world) replace(collection, name, spec string) {
	if reply := w.put(collection+"/"+name, harness.Doc(name, spec)); reply.Code != 200 {
		reply.Is(201)
	}
}

func (w world) replaceGroup(spec string) {
	w.replace(w.compositeApp+"/deployment-intent-groups", "rollout", spec)
}

func (w world) reference(cluster string) string {
	return fmt.Sprintf(`{"cluster-provider":%q,"cluster-name":%q,"loadbalancer-ip":"","certificate":""}`, w.name, cluster)
}

func (w world) byName(cluster string) string {
	return fmt.Sprintf(`{"provider-name":%q,"cluster-name":%q}`, w.name, cluster)
}

func (w world) byLabel(label string) string {
	return fmt.Sprintf(`{"provider-name":%q,"cluster-label-name":%q}`, w.name, label)
}

// act posts an action of the group.
func (w world) act(action string) harness.Reply { return w.post(w.group+"/"+action, "") }

// instantiate approves and instantiates the group, and returns the last reply.
func (w world) instantiate() harness.Reply {
	w.act("approve").Is(202)
	return w.act("instantiate")
}
