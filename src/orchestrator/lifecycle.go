package orchestrator

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"emco/src/internal/deployment"
	"emco/src/internal/fault"
	"emco/src/internal/resource"
	"emco/src/internal/revision"
	"emco/src/internal/store"
	"emco/src/internal/tree"
)

// inTurn runs an action on a group, and any others, after those
// that came before it, and again
// while it only has to wait for unfinished work.
func (s *Service) inTurn(r *resource.Request, action func(context.Context) error, others ...store.Key) error {
	return fault.Await(r.Context(), func() error { return s.db.InTurn(r.Context(), append(others, r.Key), action) })
}

// transition is an action that makes no revision.
func (s *Service) transition(change func(*deployment.Lifecycle) error) resource.Handler {
	return func(r *resource.Request) (*resource.Reply, error) {
		return resource.Empty(http.StatusAccepted, s.inTurn(r, func(ctx context.Context) error {
			return s.deployments.Change(ctx, r.Key, nil, func(_ context.Context, l *deployment.Lifecycle) error { return change(l) })
		}))
	}
}

func wrongState(l *deployment.Lifecycle, advice string) error {
	return fault.Conflict.Errorf("group %q is %s: %s", l.Owner.Name(), l.State(), advice)
}

func approve(l *deployment.Lifecycle) error {
	if l.Live() {
		return wrongState(l, "it needs no approval; update delivers changed intents")
	}
	if l.State() == deployment.Approved {
		return deployment.Unchanged
	}
	l.Record(deployment.Approved, "", 0)
	return nil
}

func terminate(l *deployment.Lifecycle) error {
	if !l.Terminable() {
		return wrongState(l, "it has no live deployment, and its status says how far any termination has got")
	}
	l.Terminate()
	return nil
}

func mayInstantiate(l *deployment.Lifecycle) error {
	switch {
	case l.Live():
		return wrongState(l, "update delivers changed intents")
	case l.State() == deployment.Created || l.State() == deployment.Updated:
		return wrongState(l, "approve it first")
	}
	return nil
}

func mayUpdate(l *deployment.Lifecycle) error {
	if !l.Live() {
		return wrongState(l, "instantiate it first")
	}
	return nil
}

func (s *Service) instantiate(r *resource.Request) (*resource.Reply, error) {
	_, err := s.deploy(r, mayInstantiate, s.fromIntents(r.Key, "instantiate"))
	return resource.Empty(http.StatusAccepted, err)
}

func (s *Service) update(r *resource.Request) (*resource.Reply, error) {
	number, err := s.deploy(r, mayUpdate, s.fromIntents(r.Key, "update"))
	if err != nil {
		return nil, err
	}
	return resource.JSON(http.StatusAccepted, number)
}

// request is the body of an action that takes one.
type request[S any] struct {
	Metadata resource.Metadata `json:"metadata"`
	Spec     S                 `json:"spec"`
}

func readRequest[S any](r *resource.Request, validate func(S, *resource.Rules)) (request[S], error) {
	body, err := resource.Body[request[S]](r)
	if err != nil {
		return body, err
	}
	var rules resource.Rules
	rules.Text("metadata.description", body.Metadata.Description, 1024)
	validate(body.Spec, &rules)
	return body, rules.Err()
}

type rollbackSpec struct {
	Revision string `json:"revision"`
}

// rollback wants an earlier revision again, as it was rendered then.
func (s *Service) rollback(r *resource.Request) (*resource.Reply, error) {
	var number int
	body, err := readRequest(r, func(spec rollbackSpec, rules *resource.Rules) {
		var err error
		if number, err = strconv.Atoi(spec.Revision); err != nil {
			rules.Failf("spec.revision", "%q is not the number of a revision", spec.Revision)
		}
	})
	if err != nil {
		return nil, err
	}
	_, err = s.deploy(r, mayUpdate, func(ctx context.Context, l *deployment.Lifecycle) (m *made, err error) {
		var numbers []int
		for _, earlier := range l.Series() {
			if numbers = append(numbers, earlier.Number); earlier.Number == number {
				m = &made{Sealed: &revision.Sealed{ID: earlier.Content}, place: earlier}
			}
		}
		if m == nil {
			return nil, fault.Invalid.Errorf("spec.revision: there is no revision %d; the stored ones are %v", number, numbers)
		}
		m.place.Cause, m.place.Description = fmt.Sprintf("rollback to %d", number), body.Metadata.Description
		if m.Content, err = s.deployments.Revisions.Content(ctx, m.ID); err == nil {
			m.inputs, err = s.inputsOf(ctx, m.ID)
		}
		return m, err
	})
	return resource.Empty(http.StatusAccepted, err)
}

type migrateSpec struct {
	Version string `json:"target-composite-app-version"`
	Group   string `json:"target-dig-name"`
}

// migrate hands a live deployment to another group, as an update to its intents.
func (s *Service) migrate(r *resource.Request) (*resource.Reply, error) {
	body, err := readRequest(r, func(spec migrateSpec, rules *resource.Rules) {
		rules.Name("spec.target-composite-app-version", spec.Version, resource.MaxName)
		rules.Name("spec.target-dig-name", spec.Group, resource.MaxName)
	})
	if err != nil {
		return nil, err
	}
	from := tree.GroupOf(r.Key)
	to := from
	if to.Version, to.Name = body.Spec.Version, body.Spec.Group; to == from {
		return nil, fault.Invalid.Errorf("a group cannot migrate to itself: update delivers changed intents")
	}
	mayReceive := func(l *deployment.Lifecycle) error {
		if l.State() != deployment.Approved {
			return wrongState(l, "the target of a migration must be Approved")
		}
		return nil
	}
	return resource.Empty(http.StatusAccepted, s.inTurn(r, func(ctx context.Context) error {
		source, err := s.loadFor(ctx, r.Key, mayUpdate)
		if err != nil {
			return err
		}
		if _, err := groups.Get(ctx, s.db, to.Key()); err != nil {
			return fmt.Errorf("the target: %w", err)
		}
		if _, err := s.loadFor(ctx, to.Key(), mayReceive); err != nil {
			return err
		}
		m, err := s.fromIntents(to.Key(), "migrate from "+from.Version+"/"+from.Name)(ctx, source)
		if err != nil {
			return err
		}
		m.place.Description = body.Metadata.Description
		return s.deployments.HandOver(ctx, r.Key, to.Key(), m.held(), func(ctx context.Context, l *deployment.Lifecycle) error {
			_, err := s.commit(ctx, l, r.Key, m)
			return err
		})
	}, to.Key()))
}
