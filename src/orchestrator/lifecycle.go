package orchestrator

import (
	"context"
	"net/http"
	"slices"

	"emco/src/internal/deployment"
	"emco/src/internal/fault"
	"emco/src/internal/resource"
	"emco/src/internal/store"
	"emco/src/internal/tree"
)

// inTurn runs an action on a group after those that came before it, and again
// while it only has to wait for unfinished work.
func (s *Service) inTurn(r *resource.Request, action func(context.Context) error) error {
	return fault.Await(r.Context(), func() error { return s.db.InTurn(r.Context(), []store.Key{r.Key}, action) })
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
		return wrongState(l, "there is nothing to terminate")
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
	_, err := s.deploy(r, mayInstantiate)
	return resource.Empty(http.StatusAccepted, err)
}

func (s *Service) update(r *resource.Request) (*resource.Reply, error) {
	number, err := s.deploy(r, mayUpdate)
	if err != nil {
		return nil, err
	}
	return resource.JSON(http.StatusAccepted, number)
}

// deploy makes a revision from the group's intents, wants it, and returns its number.
func (s *Service) deploy(r *resource.Request, allowed func(*deployment.Lifecycle) error) (number int, err error) {
	name := tree.GroupOf(r.Key)
	err = s.inTurn(r, func(ctx context.Context) error {
		before, err := s.deployments.Load(ctx, r.Key)
		if err != nil {
			return err
		}
		if err := allowed(before); err != nil {
			return err
		}
		if err := s.deployments.RequireRest(ctx, before); err != nil {
			return err
		}
		m, err := s.makeRevision(ctx, name, before)
		if err != nil {
			return err
		}
		return s.deployments.Change(ctx, r.Key, m.held(), func(ctx context.Context, l *deployment.Lifecycle) error {
			if err := allowed(l); err != nil {
				return err
			}
			if err := s.admit(ctx, name, m); err != nil {
				return err
			}
			if l.Live() {
				l.Record(deployment.Updated, l.Current().Instance, l.Current().Number)
			} else if before.Run != nil && before.Run.ID == m.deployment && l.NextID() != m.deployment {
				return fault.Unfinished.Errorf("the earlier termination has just finished")
			}
			number = l.Want(deployment.Instantiated, m.deployment, m.Sealed).Number
			return m.Save(ctx, s.db.Store)
		})
	})
	return number, err
}

func (m *made) held() []store.Key {
	keys := make([]store.Key, len(m.Content.Holds))
	for i, hold := range m.Content.Holds {
		keys[i] = hold.Key
	}
	return keys
}

// admit checks, under the locks, what may have changed while the revision was made.
func (s *Service) admit(ctx context.Context, name tree.Group, m *made) error {
	item, err := groups.Get(ctx, s.db, name.Key())
	if err != nil {
		return err
	}
	_, members, err := s.clouds.Reach(ctx, tree.Cloud{Project: name.Project, Name: m.inputs.Cloud})
	if err != nil {
		return err
	}
	if item.Doc.Spec.Cloud != m.inputs.Cloud {
		return fault.Conflict.Errorf("the group names the logical cloud %q, but the revision is for %q", item.Doc.Spec.Cloud, m.inputs.Cloud)
	}
	slices.SortFunc(members, tree.Cluster.Compare)
	for _, target := range m.Content.Targets {
		if _, member := slices.BinarySearchFunc(members, target.Cluster, tree.Cluster.Compare); !member {
			return fault.Conflict.Errorf("the cluster %s is no longer in the logical cloud %q", target.Cluster, m.inputs.Cloud)
		}
	}
	return nil
}
