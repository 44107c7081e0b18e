package api

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"emco/kud/e2e/harness"
)

func TestClustersByLabel(t *testing.T) {
	w := newWorld(t)
	newWorld(t).label("oslo", "arm") // another provider's
	clusters := w.provider + "/clusters"
	w.upload(clusters, "riga", "", kubeconfig())
	w.upload(clusters, "bern", "", kubeconfig())
	w.label("oslo", "gpu")
	w.label("riga", "gpu")

	assert.ElementsMatch(t, []string{"oslo", "riga"}, harness.Decode[[]string](w.get(clusters+"?label=gpu").Is(200)))
	for _, label := range []string{"arm", "GPU", "gp"} {
		assert.JSONEq(t, "[]", w.get(clusters+"?label="+label).Is(200).Body, label)
	}
	w.delete(clusters + "/riga/labels/gpu").Is(204)
	assert.JSONEq(t, `["oslo"]`, w.get(clusters+"?label=gpu").Is(200).Body)

	w.delete(clusters + "/bern?label=gpu").Is(204)
	assert.JSONEq(t, `[
		{"metadata":{"name":"oslo","description":"","userData1":"","userData2":""},"labels":[{"label-name":"gpu"}]},
		{"metadata":{"name":"riga","description":"","userData1":"","userData2":""},"labels":[]}]`,
		w.get(clusters+"?withLabels=TRUE&label=gpu").Is(200).Body)
	w.delete(clusters + "?label=gpu").Is(405)
}

func TestProfileByApp(t *testing.T) {
	w := newWorld(t)
	file := profileOf(t, "replicas: 2")
	doc := w.get(w.upload(w.profile+"/profiles", "tuned", `{"app-name":"cache"}`, file)).Body
	for _, query := range []string{"?app-name=", "?app="} {
		assert.JSONEq(t, doc, w.get(w.profile+"/profiles"+query+"cache").Is(200).Body)
		assert.Equal(t, string(file), w.accept(w.profile+"/profiles"+query+"cache", octets).Is(200).Body)
		w.get(w.profile+"/profiles"+query+"absent").Is(404, "absent")
	}
}

func TestAppIntentByApp(t *testing.T) {
	w := newWorld(t)
	for _, query := range []string{"/?app-name=", "?app-name=", "/?app=", "?app="} {
		route := w.placement + "/app-intents" + query
		assert.JSONEq(t, `{"app-name":"web","intent":{"allOf":[`+w.byName("oslo")+`]}}`, w.get(route+"web").Is(200).Body)
		assert.JSONEq(t, `{"intent":{}}`, w.get(route+"absent").Is(200).Body)
	}
}

func TestIntentsHaveShapesOfTheirOwn(t *testing.T) {
	w := newWorld(t)
	w.create(w.group+"/intents", "more", `{"intent":{"gac":"extras"}}`)
	assert.JSONEq(t, `{"intent":[{"genericPlacementIntent":"spread","ovnaction":"nets"},{"gac":"extras"}]}`, w.get(w.group+"/intents").Is(200).Body)
	for _, query := range []string{"/?intent=", "?intent="} {
		assert.JSONEq(t, `{"intent":{"gac":"extras"}}`, w.get(w.group+"/intents"+query+"more").Is(200).Body)
		w.get(w.group+"/intents"+query+"absent").Is(404, "absent")
	}
}
