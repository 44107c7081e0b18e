package api

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"emco/kud/e2e/harness"
)

func TestAChildAndTheDeletionOfItsParentNeverBothSucceed(t *testing.T) {
	w := newWorld(t)
	for _, test := range []struct {
		parent   kind
		children string
		spec     string
	}{
		{kind{collection: "/projects"}, "logical-clouds", `{"level":"0"}`},
		{kind{collection: w.provider + "/clusters", file: kubeconfig()}, "networks", networkSpec},
		{kind{collection: w.compositeApp + "/deployment-intent-groups", spec: groupSpec}, "network-controller-intent", ""},
		{kind{collection: w.networkIntent + "/workload-intents", spec: workloadSpec}, "interfaces", interfaceSpec},
	} {
		for range 10 {
			name := uniqueName()
			test.parent.write(t, http.MethodPost, test.parent.collection, test.parent.doc(name, "")).Is(201)
			parent := test.parent.item(name)
			var created, deleted int
			var requests sync.WaitGroup
			requests.Go(func() { created = w.post(parent+"/"+test.children, harness.Doc("child", test.spec)).Code })
			requests.Go(func() { deleted = w.delete(parent).Code })
			requests.Wait()
			assert.Contains(t, [][2]int{{201, 409}, {404, 204}}, [2]int{created, deleted}, parent)
			assert.Equal(t, w.get(parent).Code, w.get(parent+"/"+test.children+"/child").Code, parent)
		}
	}
}

func TestUntidyOrdersGoThrough(t *testing.T) {
	w := newWorld(t)
	// Each is written before what it names.
	profile := w.upload(w.profile+"/profiles", "db", `{"app":"db"}`, profileOf(t, ""))
	w.place("db", `{"allOf":[`+w.byLabel("gpu")+`]}`)
	dependency := w.create(w.compositeApp+"/apps/web/dependency", "db", `{"app":"db","opStatus":"Deployed"}`)
	w.create(w.compositeApp+"/deployment-intent-groups", "early", `{"compositeProfile":"later","version":"r2","logicalCloud":"later"}`)
	app := w.upload(w.compositeApp+"/apps", "db", "", chartOf(t, "db", configMap("db", "a")))
	w.label("oslo", "gpu")
	w.create(w.cluster+"/networks", "blue", networkSpec)
	controller := w.create("/controllers", w.name, `{"type":"action"}`)
	w.replace(w.group+"/intents", "all", `{"intent":{"genericPlacementIntent":"spread","`+w.name+`":"nets"}}`)
	w.instantiate().Is(202)

	// Each is deleted before what names it, under a live group.
	for _, item := range []string{w.cluster + "/labels/gpu", controller, app, profile, dependency, w.placement + "/app-intents/db"} {
		w.delete(item).Is(204)
	}
	w.act("update").Is(202)
}
