package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"emco/kud/e2e/harness"
)

func TestGroupStateMachine(t *testing.T) {
	w := newWorld(t)
	refuses := func(state string, actions ...string) {
		for _, action := range actions {
			w.act(action).Is(409, state)
		}
	}
	refuses("Created", "instantiate", "update", "terminate", "stop")
	w.act("approve").Is(202)
	w.act("approve").Is(202)
	refuses("Approved", "update", "terminate", "stop")

	assert.Empty(t, w.act("instantiate").Is(202).Body)
	id := w.status(w.group, "").States.StatusCtxID
	refuses("Instantiated", "approve", "instantiate")
	assert.JSONEq(t, "2", w.act("update").Is(202).Body)

	w.act("stop").Is(202)
	w.awaitStatus(w.group, "InstantiateFailed")
	refuses("InstantiateStopped", "approve", "instantiate", "stop")
	assert.JSONEq(t, "3", w.act("update").Is(202).Body)
	assert.Equal(t, id, w.status(w.group, "").States.StatusCtxID)

	w.act("terminate").Is(202)
	w.awaitStatus(w.group, "Terminated")
	refuses("Terminated", "update", "terminate", "stop")

	w.act("instantiate").Is(202) // without a new approval
	s := w.status(w.group, "")
	assert.NotEqual(t, id, s.States.StatusCtxID)
	assert.Equal(t, []string{
		"Created/0", "Approved/0", "Instantiated/1", "Updated/1", "Instantiated/2", "InstantiateStopped/0",
		"Updated/2", "Instantiated/3", "Terminated/0", "Instantiated/1",
	}, s.history())
}

func TestActionsOnAMissingGroup(t *testing.T) {
	w := newWorld(t)
	w.group += "-absent"
	for _, action := range []string{"approve", "instantiate", "update", "terminate", "stop"} {
		w.act(action).Is(404, "rollout-absent")
	}
	w.get(w.group+"/status").Is(404, "rollout-absent")
}

func TestLiveGroupHoldsOnlyItselfAndItsCloud(t *testing.T) {
	w := newWorld(t)
	w.instantiate().Is(202)
	before := w.status(w.group, "").objects()
	w.put(w.group, harness.Doc("rollout", strings.Replace(groupSpec, "admin", "other", 1))).Is(409, "admin")
	w.put(w.group, harness.Doc("rollout", strings.Replace(groupSpec, "r1", "r2", 1))).Is(200)
	for _, item := range []string{
		w.workload + "/interfaces/net1", w.workload, w.networkIntent, w.placement + "/app-intents/web", w.placement,
		w.group + "/intents/all", w.profile + "/profiles/web", w.profile, w.compositeApp + "/apps/web",
	} {
		w.delete(item).Is(204)
	}
	assert.Equal(t, before, w.status(w.group, "").objects())
	w.delete(w.group).Is(409, "terminate")
	w.post(w.cloud+"/terminate", "").Is(409, "rollout")

	w.act("terminate").Is(202)
	w.post(w.cloud+"/terminate", "").Is(200)
	w.delete(w.group).Is(204)

	w.replaceGroup(groupSpec)
	assert.Equal(t, []string{"Created/0"}, w.status(w.group, "").history(), "a new group of the same name has no past")
}

func TestRefusedUpdateChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.instantiate().Is(202)
	before := w.status(w.group, "")
	w.place("web", "{}")
	w.act("update").Is(400, `"web"`)
	after := w.status(w.group, "")
	assert.Equal(t, before.States, after.States)
	assert.Equal(t, before.objects(), after.objects())
}
