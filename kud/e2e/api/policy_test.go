package api

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAGroupHasOnePolicy(t *testing.T) {
	w := newWorld(t)
	group := w.create(w.compositeApp+"/deployment-intent-groups", "other", groupSpec)
	policy := group + "/policy"
	w.get(policy).Is(404, "has no policy")
	w.delete(policy).Is(404)
	w.put(w.compositeApp+"/deployment-intent-groups/none/policy", `{}`).Is(404)

	const written = `{"apiVersion":"v1alpha1","strategies":{"pick":{}}}`
	w.put(policy, "\ufeff"+written+"\r\n").Is(200)
	for body, cause := range map[string]string{
		`{"apiVersion":"v9"}`:                                                                           `"v9"`,
		`{"apiVersion":"v1alpha1","strategy":{"pick":{}}}`:                                              "strategy: is an unknown key",
		`{"apiVersion":"v1alpha1","strategies":{"waves":{"pause":"1m"}}}`:                               "strategies.waves.pause",
		`{"apiVersion":"v1alpha2","profiles":[{"name":"a","app":["web"],"plugins":[{"name":"pick"}]}]}`: "app: is an unknown key",
	} {
		w.put(policy, body).Is(400, cause)
	}
	assert.JSONEq(t, written, w.get(policy).Is(200).Body)
	assert.JSONEq(t, `{"apiVersion":"v1alpha1","strategies":{"pick":{"count":1}}}`, w.get(policy+"?defaults=true").Is(200).Body)
	assert.JSONEq(t, `{"apiVersion":"v1alpha2","profiles":[{"name":"default","plugins":[{"name":"pick","args":{"count":1}}]}]}`, w.get(policy+"?apiVersion=v1alpha2").Is(200).Body)
	w.post(group+"/rebalance", "").Is(409, "no policy with a plugin that moves apps")
	w.post(group+"/pause", "").Is(409, "no rollout")

	reply := w.put(policy, `{"apiVersion":"v1alpha2","profiles":[{"name":"a","apps":["wbe"],"plugins":[{"name":"drain"}]}]}`).Is(200)
	assert.Contains(t, reply.Warnings(), "wbe")
	w.get(policy+"?apiVersion=v1alpha1").Is(400, "for some apps only")
	w.post(group+"/rebalance", "").Is(409, "instantiate it first")

	w.delete(group).Is(204)
	w.create(w.compositeApp+"/deployment-intent-groups", "other", groupSpec)
	w.get(policy).Is(404)
}
