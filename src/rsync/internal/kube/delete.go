package kube

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"emco/src/rsync/internal/plan"
)

// remove carries out a Delete step. It returns the successor, if any, whose
// refusal kept it from deleting.
func (r *Round) remove(ctx context.Context, step plan.Step) (*plan.Wanted, error) {
	for _, successor := range step.Successors {
		if err := r.try(ctx, successor); err != nil {
			return successor, err
		}
	}
	resource, err := r.cluster.anyVersion(ctx, kindOf(step.Target, step.APIVersion))
	if err != nil {
		return nil, err
	}
	options := metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(types.UID(step.UID))},
		PropagationPolicy: new(metav1.DeletionPropagation(step.Propagation)),
	}
	_, err = call(ctx, r.cluster, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, r.cluster.client(resource, step.Target.Namespace).Delete(ctx, step.Target.Name, options)
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return nil, err
}

// try asks whether the cluster would create w. A namesake is no obstacle, as
// the API server finds it only after validation and admission.
func (r *Round) try(ctx context.Context, w *plan.Wanted) error {
	manifests, err := r.manifests.Manifests(ctx, w.Manifest)
	if err != nil {
		return fmt.Errorf("%w for the store: %w", errNotYet, err)
	}
	_, err = r.cluster.submit(ctx, w.ID, manifests[0], func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return client.Create(ctx, manifests[0], metav1.CreateOptions{
			FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict, DryRun: []string{metav1.DryRunAll},
		})
	})
	// The object that makes way still counts against a quota. The API server
	// gives that refusal no cause of its own.
	overQuota := apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
	if apierrors.IsAlreadyExists(err) || overQuota {
		return nil
	}
	return err
}
