package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestInstantiateNamesTheMistake(t *testing.T) {
	remove := func(item func(world) string) func(world) { return func(w world) { w.delete(item(w)).Is(204) } }
	group := func(old, text string) func(world) {
		return func(w world) { w.replaceGroup(strings.Replace(groupSpec, old, text, 1)) }
	}
	intents := func(pairs string) func(world) {
		return func(w world) { w.replace(w.group+"/intents", "all", `{"intent":{`+pairs+`}}`) }
	}
	workload := func(old, text string) func(world) {
		return func(w world) {
			w.replace(w.networkIntent+"/workload-intents", "web", strings.Replace(workloadSpec, old, text, 1))
		}
	}
	const placed = `"genericPlacementIntent":"spread",`
	for name, test := range map[string]struct {
		mistake func(world)
		cause   string
	}{
		"unknown cloud":          {group("admin", "absent"), `logical cloud "absent"`},
		"unknown profile":        {group("edge", "absent"), `composite profile "absent"`},
		"bad release name":       {group("r1", "R_1"), "release name"},
		"no apps":                {remove(func(w world) string { return w.compositeApp + "/apps/web" }), "has no apps"},
		"no app profile":         {remove(func(w world) string { return w.profile + "/profiles/web" }), `"web" has no profile`},
		"no app intent":          {remove(func(w world) string { return w.placement + "/app-intents/web" }), `"web" has no app intent`},
		"no intents":             {remove(func(w world) string { return w.group + "/intents/all" }), "genericPlacementIntent"},
		"unknown placement":      {intents(`"genericPlacementIntent":"absent"`), `placement intent "absent"`},
		"unknown network intent": {intents(placed + `"ovnaction":"absent"`), `ovnaction intent "absent"`},
		"unknown controller":     {intents(placed + `"mystery":"absent"`), `"mystery"`},
		"workload's app":         {workload(`"web"`, `"absent"`), `no app "absent"`},
		"workload's name":        {workload("r1-web", "web"), "Deployment r1-web"},
		"workload without pods":  {workload(`r1-web","type":"Deployment`, `settings","type":"ConfigMap`), "no pod template"},
		"empty placement":        {func(w world) { w.place("web", "{}") }, "matches no cluster"},
		"unmatched label":        {func(w world) { w.place("web", `{"allOf":[`+w.byLabel("gpu")+`]}`) }, "matches no cluster"},
		"cluster outside":        {func(w world) { w.place("web", `{"allOf":[`+w.byName("riga")+`]}`) }, "riga, which is not in the logical cloud"},
		"failing template":       {func(w world) { w.addApp("db", `{{ required "set a password" .Values.password }}`) }, "set a password"},
		"one object twice":       {func(w world) { w.addApp("db", configMap("settings", "b")) }, "ConfigMap settings"},
		"one device twice": {func(w world) {
			w.create(w.workload+"/interfaces", "again", `{"interface":"net1","name":"red"}`)
		}, "both the device net1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			test.mistake(w)
			w.instantiate().Is(400, test.cause)
			assert.Equal(t, []string{"Created/0", "Approved/0"}, w.status(w.group, "").history())
			w.post(w.cloud+"/terminate", "").Is(200) // nothing holds it
		})
	}
}

func TestInstantiateNeedsAnInstantiatedCloud(t *testing.T) {
	w := newWorld(t)
	w.post(w.cloud+"/terminate", "").Is(200)
	w.instantiate().Is(409, `logical cloud "admin"`)
}

func TestInstantiateWarnsOfAnOverrideForNoApp(t *testing.T) {
	w := newWorld(t)
	w.replaceGroup(strings.Replace(groupSpec, "[]", `[{"app-name":"absent","values":{"a":"1"}}]`, 1))
	assert.Contains(t, w.instantiate().Is(202).Warnings(), "absent")
}

func TestABuiltInIsFoundByItsIntent(t *testing.T) {
	w := newWorld(t)
	w.replace(w.group+"/intents", "all", `{"intent":{"genericPlacementIntent":"spread","my-ovn":"nets"}}`)
	w.instantiate().Is(202)
	w.get(w.group+"/status?output=detail").Is(200, "10.7.0.20")
}

func TestPlacement(t *testing.T) {
	w := newWorld(t)
	w.addClusters("riga", "bern")
	w.upload(w.provider+"/clusters", "aarau", "", kubeconfig()) // outside the cloud
	w.label("oslo", "gpu")
	w.label("riga", "gpu")
	w.instantiate().Is(202)
	gpu, aarau, bern, oslo, riga := w.byLabel("gpu"), w.byName("aarau"), w.byName("bern"), w.byName("oslo"), w.byName("riga")
	list := func(selectors ...string) string { return "[" + strings.Join(selectors, ",") + "]" }
	for intent, want := range map[string][]string{
		`{"allOf":` + list(gpu) + `}`:                                 {"oslo", "riga"},
		`{"allOf":` + list(gpu, oslo, w.byLabel("arm")) + `}`:         {"oslo", "riga"},
		`{"anyOf":` + list(riga, gpu) + `}`:                           {"oslo"},
		`{"anyOf":` + list(aarau, riga) + `}`:                         {"riga"},
		`{"allOf":` + list(oslo) + `,"anyOf":` + list(gpu) + `}`:      {"oslo"},
		`{"allOf":[{"anyOf":` + list(riga, bern) + `},` + oslo + `]}`: {"bern", "oslo"},
	} {
		w.place("web", intent)
		w.act("update").Is(202)
		var got []string
		for _, c := range w.status(w.group, "").Apps[0].Clusters {
			got = append(got, c.Cluster)
		}
		assert.Equal(t, want, got, intent)
	}
}
