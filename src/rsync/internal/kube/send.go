package kube

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"emco/src/internal/store"
	"emco/src/rsync/internal/plan"
)

// Send takes the steps of one batch together. It starts none once stop has
// answered true, but sees those under way through: a cancelled write could
// still land, after whatever comes next. An error is about the cluster or the
// store, not about a step.
func (r *Round) Send(ctx context.Context, steps []plan.Step, stop func() bool) ([]plan.Outcome, error) {
	outcomes := make([]plan.Outcome, len(steps))
	var ids []store.BlobID
	for _, step := range steps {
		if step.Verb == plan.Apply {
			ids = append(ids, step.Wanted.Manifest)
		}
	}
	manifests, err := r.manifests.Manifests(ctx, ids...)
	if err != nil {
		return outcomes, err
	}

	var group errgroup.Group
	group.SetLimit(InFlight)
	var lost atomic.Bool
	for i, step := range steps {
		var manifest *unstructured.Unstructured
		if step.Verb == plan.Apply {
			manifest, manifests = manifests[0], manifests[1:]
		}
		group.Go(func() (err error) {
			if lost.Load() || stop() {
				return nil
			}
			outcome := &outcomes[i]
			if step.Verb == plan.Apply {
				var applied *unstructured.Unstructured
				if applied, err = r.write(ctx, step, manifest); err == nil {
					outcome.UID, outcome.Generation = string(applied.GetUID()), applied.GetGeneration()
					outcome.Mark, outcome.Version = Mark(applied), Version(applied.GetResourceVersion())
				}
			} else {
				outcome.Refused, err = r.remove(ctx, step)
			}
			switch {
			case err == nil:
				outcome.Done = true
			case errors.Is(err, ErrUnreachable) || ctx.Err() != nil:
				lost.Store(true)
				*outcome = plan.Outcome{}
				return err
			default:
				outcome.Denied = apierrors.IsForbidden(err)
				outcome.Reason, outcome.Failed = brief(err), !passing(err) && !errors.Is(err, errNotYet)
			}
			return nil
		})
	}
	return outcomes, group.Wait()
}

// brief bounds a reason: the API server may quote the whole object in it.
func brief(err error) string {
	const head, tail = 600, 300
	text := err.Error()
	if len(text) <= head+tail {
		return text
	}
	return strings.ToValidUTF8(text[:head]+" ... "+text[len(text)-tail:], "")
}
