package orchestrator

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"emco/src/internal/deployment"
	"emco/src/internal/fault"
	"emco/src/internal/resource"
	"emco/src/internal/revision"
)

type rollbackSpec struct {
	Revision string `json:"revision"`
}

// rollback wants an earlier revision again, as it was rendered then.
func (s *Service) rollback(r *resource.Request) (*resource.Reply, error) {
	body, err := readRequest[rollbackSpec](r)
	if err != nil {
		return nil, err
	}
	number, err := strconv.Atoi(body.Spec.Revision)
	if err != nil {
		return nil, fault.Invalid.Errorf("spec.revision: %q is not the number of a revision", body.Spec.Revision)
	}
	_, err = s.deploy(r.Context(), r.Key, mayUpdate, func(ctx context.Context, l *deployment.Lifecycle) (*made, error) {
		var numbers []int
		for _, earlier := range l.Series() {
			if numbers = append(numbers, earlier.Number); earlier.Number == number {
				if earlier.Rejected {
					return nil, fault.Conflict.Errorf("the rollout of revision %d was taken back: only a new update delivers it again", number)
				}
				earlier.Cause, earlier.Description, earlier.Reason = fmt.Sprintf("rollback to %d", number), body.Metadata.Description, ""
				return s.restore(ctx, l, earlier)
			}
		}
		return nil, fault.Invalid.Errorf("spec.revision: there is no revision %d; the stored ones are %v", number, numbers)
	})
	return resource.Empty(http.StatusAccepted, err)
}

// restore returns an earlier revision's objects, with release numbers that go on
// from the present ones.
func (s *Service) restore(ctx context.Context, l *deployment.Lifecycle, earlier deployment.Revision) (*made, error) {
	content, err := s.deployments.Revisions.Content(ctx, earlier.Content)
	if err != nil {
		return nil, err
	}
	m := &made{place: earlier}
	if m.inputs, err = s.inputsOf(ctx, earlier.Content); err != nil {
		return nil, err
	}
	if err := s.recheck(ctx, content, m.inputs.Namespace); err != nil {
		return nil, err
	}
	present, err := s.inputsOf(ctx, l.Wanted())
	if err != nil {
		return nil, err
	}
	for _, app := range m.inputs.Apps {
		now := present.app(app.Name)
		for cluster, r := range app.Releases {
			if now == nil {
				break
			}
			if current, number := now.release(cluster); current != nil {
				if r.Number = number; !slices.Equal(current.blobs(), app.Renders[r.Render].blobs()) {
					r.Number++
				}
				app.Releases[cluster] = r
			}
		}
	}
	data, err := json.Marshal(m.inputs)
	if err != nil {
		return nil, err
	}
	if m.Sealed, err = revision.Reseal(content, data, s.db.ID); err != nil {
		return nil, err
	}
	m.place.Content = m.ID
	return m, nil
}

// recheck judges a stored revision's interfaces by the networks as they are now.
func (s *Service) recheck(ctx context.Context, content revision.Content, namespace string) error {
	intents := map[revision.Holder]map[string]string{}
	for _, hold := range content.Holds {
		workload := revision.Holder{App: hold.By.App, Kind: hold.By.Kind, Name: hold.By.Name}
		if intents[workload] == nil {
			intents[workload] = map[string]string{}
		}
		intents[workload][hold.By.Interface] = hold.By.Intent
	}
	draft := &revision.Draft{Namespace: namespace}
	for _, target := range content.Targets {
		list, err := s.deployments.Revisions.List(ctx, target.List)
		if err != nil {
			return err
		}
		share := &revision.ClusterDraft{Cluster: target.Cluster}
		for _, e := range list.Entries {
			if e.Interfaces == "" {
				continue
			}
			manifests, err := s.deployments.Revisions.Manifests(ctx, e.Manifest)
			if err != nil {
				return err
			}
			share.Objects = append(share.Objects, &revision.Object{App: e.App, Manifest: manifests[0], Intents: intents[revision.Holder{App: e.App, Kind: e.Kind, Name: e.Name}]})
		}
		draft.Clusters = append(draft.Clusters, share)
	}
	return s.check(ctx, draft)
}
