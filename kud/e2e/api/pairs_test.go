package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestValueByKey(t *testing.T) {
	w := newWorld(t)
	for _, collection := range []string{w.cluster + "/kv-pairs", w.provider + "/cluster-sync-objects"} {
		item := w.create(collection, "site", `{"kv":[{"rack":"7"},{"zone":"north"},{"zone":"south"}]}`)
		assert.JSONEq(t, `{"value":"north"}`, w.get(item+"?key=zone").Is(200).Body)
		w.get(item+"?key=row").Is(404, "row")
		w.delete(item + "?key=zone").Is(204)
		w.get(item + "?key=zone").Is(404)
	}
}

func TestAPairDecidesOnAttachmentDefinitions(t *testing.T) {
	w := newWorld(t)
	for pair, attached := range map[string]bool{
		`"zone":"north"`: true,
		`"CNI-Networking-Multi-VM-CNI-Wrapper":"Multus"`: true,
		`"CNI-Networking-Multi-VM-CNI-Wrapper":"none"`:   false,
	} {
		cluster := w.upload(w.provider+"/clusters", uniqueName(), "", kubeconfig())
		w.create(cluster+"/kv-pairs", "cni", `{"kv":[{`+pair+`}]}`)
		w.create(cluster+"/networks", "blue", networkSpec)
		w.post(cluster+"/apply", "").Is(204)
		body := w.get(cluster+"/status").Is(200, `"Kind":"Network"`).Body
		assert.Equal(t, attached, strings.Contains(body, "NetworkAttachmentDefinition"), pair)
	}
}

func TestPairsDecideOnTheMultusAnnotationOfEachCluster(t *testing.T) {
	w := newWorld(t)
	sites := map[string]struct {
		pair   string
		multus bool
	}{
		"plain":   {`"CNI-Networking-Nodus-CNI-For-all-interfaces":"false"`, true},
		"nodus":   {`"CNI-Networking-Nodus-CNI-For-all-interfaces":"true"`, false},
		"multus":  {`"CNI-Networking-Multi-CNI-Wrapper":"multus"`, true},
		"another": {`"CNI-Networking-Multi-CNI-Wrapper":"genie"`, false},
	}
	w.addClusters("plain", "nodus", "multus", "another")
	for name, site := range sites {
		w.create(w.provider+"/clusters/"+name+"/kv-pairs", "cni", `{"kv":[{`+site.pair+`}]}`)
		w.label(name, "edge")
	}
	w.place("web", `{"allOf":[`+w.byLabel("edge")+`]}`)
	w.instantiate().Is(202)
	for name, site := range sites {
		body := w.get(w.group+"/status?output=detail&cluster="+w.name+"%2B"+name).Is(200, "nfn-network").Body
		assert.Equal(t, site.multus, strings.Contains(body, "ovn-networkobj"), name)
	}
}
