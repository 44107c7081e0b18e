package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"emco/kud/e2e/harness"
)

// kind is one REST resource, as the contract describes it.
type kind struct {
	collection string
	spec       string
	file       []byte
	// version is a second path segment of an item.
	version string
	// putOld and putNew are the codes of a PUT, and mismatch that of one whose
	// body has another name. They default to 201, 201 and 400.
	putOld, putNew, mismatch int
	// document replaces the usual envelope.
	document func(name, description string) string
	// unlisted is set where the collection's GET is not an array of documents.
	unlisted bool
}

func kindsOf(w world) []kind {
	const controller = `{"host":"h","port":9031,"type":"action","priority":1}`
	idleCloud := w.create(w.project+"/logical-clouds", "idle", `{"level":"0"}`)
	emptyProfile := w.create(w.compositeApp+"/composite-profiles", "empty", "")
	placement := `{"app-name":"web","intent":{"allOf":[` + w.byName("oslo") + `,{"anyOf":[` + w.byLabel("gpu") + `]}]}}`
	return []kind{
		{collection: "/projects", putOld: 200, putNew: 200},
		{collection: "/controllers", spec: controller},
		{collection: "/dtc-controllers", spec: controller},
		{collection: w.project + "/composite-apps", spec: `{"version":"v2"}`, version: "v2"},
		{collection: w.compositeApp + "/apps", file: chartOf(w.t, "any")},
		{collection: w.compositeApp + "/composite-profiles"},
		{collection: emptyProfile + "/profiles", spec: `{"app-name":"web"}`, file: profileOf(w.t, "")},
		{collection: w.compositeApp + "/deployment-intent-groups", spec: groupSpec, putOld: 200},
		{collection: w.group + "/intents", spec: `{"intent":{"gac":"extras"}}`, putOld: 200, unlisted: true},
		{collection: w.group + "/generic-placement-intents", putOld: 200},
		{collection: w.placement + "/app-intents", putOld: 200, document: func(name, description string) string {
			return fmt.Sprintf(`{"metadata":{"name":%q,"description":%q},"spec":%s}`, name, description, placement)
		}},
		{collection: "/cluster-providers"},
		{collection: w.provider + "/clusters", file: kubeconfig()},
		{collection: w.cluster + "/labels", document: func(name, _ string) string { return fmt.Sprintf(`{"label-name":%q}`, name) }},
		{collection: w.project + "/logical-clouds", putNew: 404, mismatch: 409,
			spec: `{"namespace":"default","level":"0","user":{"user-name":"","type":""}}`},
		{collection: idleCloud + "/cluster-references", spec: w.reference("oslo")},
		{collection: w.cluster + "/networks", spec: networkSpec},
		{collection: w.cluster + "/provider-networks", spec: providerSpec},
		{collection: w.group + "/network-controller-intent"},
		{collection: w.networkIntent + "/workload-intents", spec: workloadSpec},
		{collection: w.workload + "/interfaces", spec: interfaceSpec},
	}
}

func (k kind) doc(name, description string) string {
	if k.document != nil {
		return k.document(name, description)
	}
	doc := fmt.Sprintf(`{"metadata":{"name":%q,"description":%q,"userData1":"","userData2":"u"}`, name, description)
	if k.spec != "" {
		doc += `,"spec":` + k.spec
	}
	return doc + "}"
}

func (k kind) item(name string) string { return path.Join(k.collection, name, k.version) }

func (k kind) write(t *testing.T, method, path, doc string) harness.Reply {
	if k.file != nil {
		return server.Upload(t, method, path, doc, k.file)
	}
	return server.Do(t, method, path, doc)
}

func eachKind(t *testing.T, w world, test func(*testing.T, client, kind)) {
	for _, k := range kindsOf(w) {
		t.Run(path.Base(k.collection), func(t *testing.T) { test(t, client{t}, k) })
	}
}

func TestCreateReadReplaceDelete(t *testing.T) {
	eachKind(t, newWorld(t), func(t *testing.T, c client, k kind) {
		name := "Mixed_case-1." + uniqueName()
		item, first, second := k.item(name), k.doc(name, "Zürich"), k.doc(name, "changed")
		c.get(item).Is(404, name)

		created := k.write(t, http.MethodPost, k.collection, first).Is(201)
		assert.JSONEq(t, first, created.Body)
		assert.Equal(t, "application/json", created.Header.Get("Content-Type"))
		assert.Empty(t, created.Warnings())
		k.write(t, http.MethodPost, k.collection, second).Is(409, name)
		assert.JSONEq(t, first, c.get(item).Is(200).Body)
		if !k.unlisted {
			list := harness.Decode[[]json.RawMessage](c.get(k.collection).Is(200))
			assert.JSONEq(t, first, string(list[len(list)-1]))
		}

		assert.JSONEq(t, second, k.write(t, http.MethodPut, item, second).Is(cmp.Or(k.putOld, 201)).Body)
		k.write(t, http.MethodPut, item, second).Is(cmp.Or(k.putOld, 201))
		k.write(t, http.MethodPut, item, k.doc("other", "x")).Is(cmp.Or(k.mismatch, 400), "other")
		c.get(k.item("other")).Is(404)
		assert.JSONEq(t, second, c.get(item).Is(200).Body)

		c.delete(item).Is(204)
		c.get(item).Is(404)
		c.delete(item).Is(404)

		if k.write(t, http.MethodPut, item, first).Is(cmp.Or(k.putNew, 201)).Code != 404 {
			assert.JSONEq(t, first, c.get(item).Is(200).Body)
		}
	})
}

func TestEveryKindChecksItsBody(t *testing.T) {
	eachKind(t, newWorld(t), func(t *testing.T, c client, k kind) {
		before := c.get(k.collection).Is(200).Body
		for _, name := range []string{"", "-x", "x_", "a b", "a/b", "..", strings.Repeat("x", 129)} {
			k.write(t, http.MethodPost, k.collection, k.doc(name, "x")).Is(400, "name")
		}
		k.write(t, http.MethodPut, k.item("-x"), k.doc("-x", "x")).Is(400, "name")
		k.write(t, http.MethodPost, k.collection, "").Is(400)
		k.write(t, http.MethodPost, k.collection, "{").Is(422, "JSON")
		assert.Equal(t, before, c.get(k.collection).Body)
	})
}

func TestMissingParentIsNamed(t *testing.T) {
	w := newWorld(t)
	for _, k := range kindsOf(w) {
		if !strings.Contains(k.collection, w.name) {
			continue // it has no parent
		}
		t.Run(path.Base(k.collection), func(t *testing.T) {
			for _, k.collection = range []string{
				path.Join(path.Dir(path.Dir(k.collection)), "absent", path.Base(k.collection)),
				strings.Replace(k.collection, w.name, "absent", 1),
			} {
				k.write(t, http.MethodPost, k.collection, k.doc("x", "x")).Is(404, `absent" not found`)
				k.write(t, http.MethodPut, k.item("x"), k.doc("x", "x")).Is(404, `absent" not found`)
				client{t}.get(k.collection).Is(404, `absent" not found`)
			}
		})
	}
}

func TestEmptyListsAreArrays(t *testing.T) {
	own := programs.ServeFor(t)
	for _, collection := range []string{"/projects", "/cluster-providers", "/controllers", "/dtc-controllers"} {
		assert.JSONEq(t, "[]", own.Do(t, http.MethodGet, collection, "").Is(200).Body, collection)
	}

	c := client{t}
	empty := func(parent string, collections ...string) string {
		for _, collection := range collections {
			assert.JSONEq(t, "[]", c.get(parent+"/"+collection).Is(200).Body, collection)
		}
		return parent
	}
	provider := empty(c.create("/cluster-providers", uniqueName(), ""), "clusters")
	empty(c.upload(provider+"/clusters", "x", "", kubeconfig()), "labels", "networks", "provider-networks")
	project := empty(c.create("/projects", uniqueName(), ""), "composite-apps", "logical-clouds")
	empty(c.create(project+"/logical-clouds", "x", `{"level":"0"}`), "cluster-references")
	app := empty(c.create(project+"/composite-apps", "x", `{"version":"v1"}`)+"/v1", "apps", "composite-profiles", "deployment-intent-groups")
	empty(c.create(app+"/composite-profiles", "x", ""), "profiles")
	group := empty(c.create(app+"/deployment-intent-groups", "x", groupSpec), "generic-placement-intents", "network-controller-intent")
	assert.JSONEq(t, `{"intent":[]}`, c.get(group+"/intents").Is(200).Body)
	empty(c.create(group+"/generic-placement-intents", "x", ""), "app-intents")
	intent := empty(c.create(group+"/network-controller-intent", "x", ""), "workload-intents")
	empty(c.create(intent+"/workload-intents", "x", workloadSpec), "interfaces")
}

func TestEachChildBlocksDeletingItsParent(t *testing.T) {
	w := newWorld(t)
	w.label("oslo", "gpu")
	w.post(w.cloud+"/terminate", "").Is(200)
	for _, step := range []struct{ parent, child string }{
		{w.workload, w.workload + "/interfaces/net1"},
		{w.networkIntent, w.workload},
		{w.placement, w.placement + "/app-intents/web"},
		{w.group, w.placement},
		{w.group, w.group + "/intents/all"},
		{w.group, w.networkIntent},
		{w.profile, w.profile + "/profiles/web"},
		{w.compositeApp, w.compositeApp + "/apps/web"},
		{w.compositeApp, w.profile},
		{w.compositeApp, w.group},
		{w.project, w.compositeApp},
		{w.cloud, w.cloud + "/cluster-references/oslo"},
		{w.project, w.cloud},
		{w.cluster, w.cluster + "/labels/gpu"},
		{w.cluster, w.create(w.cluster+"/networks", "blue", networkSpec)},
		{w.cluster, w.create(w.cluster+"/provider-networks", "uplink", providerSpec)},
		{w.provider, w.cluster},
	} {
		w.delete(step.parent).Is(409, path.Base(step.child))
		w.delete(step.child).Is(204)
	}
	w.delete(w.project).Is(204)
	w.delete(w.provider).Is(204)
}

func TestVersionIsPartOfACompositeAppsIdentity(t *testing.T) {
	w := newWorld(t)
	w.create(w.project+"/composite-apps", "store", `{"version":"v2"}`)
	w.get(w.project+"/composite-apps").Is(200, `"v1"`, `"v2"`)
	w.put(w.compositeApp, harness.Doc("store", `{"version":"v2"}`)).Is(400, "v2")
}

func TestOneOfConcurrentCreatesWins(t *testing.T) {
	c, doc := client{t}, harness.Doc(uniqueName(), "")
	codes := make([]int, 5)
	var posts sync.WaitGroup
	for i := range codes {
		posts.Go(func() { codes[i] = c.post("/projects", doc).Code })
	}
	posts.Wait()
	require.ElementsMatch(t, []int{201, 409, 409, 409, 409}, codes)
}

func TestUnknownRoutesAndMethods(t *testing.T) {
	c := client{t}
	c.get("/nothing").Is(404, "/v2/nothing")
	c.get("/projects/").Is(404)
	c.delete("/projects").Is(405, "DELETE")
}
