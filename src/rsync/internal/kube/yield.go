package kube

import (
	"context"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"emco/src/internal/workload"
	"emco/src/rsync/internal/plan"
)

// yield leaves to other controllers what they manage in a live object. Anything
// else that differs from the manifest is put back, as Helm would.
func (r *Round) yield(ctx context.Context, id plan.ID, manifest, live *unstructured.Unstructured) error {
	if live == nil {
		return nil
	}
	last, err := r.last(ctx, id)
	if err != nil {
		return err
	}
	if last == nil {
		last = manifest.DeepCopy()
	}
	for field, value := range manifest.Object {
		if field != "status" {
			manifest.Object[field] = filledIn(field, value, last.Object[field], live.Object[field])
		}
	}
	return r.yieldReplicas(ctx, id, manifest, last, live)
}

// filledIn returns value, with the live values in the places that the chart
// leaves blank and has always left so.
func filledIn(key string, value, last, live any) any {
	switch value := value.(type) {
	case map[string]any:
		had, _ := last.(map[string]any)
		has, _ := live.(map[string]any)
		for key, member := range value {
			value[key] = filledIn(key, member, had[key], has[key])
		}
		return value
	case []any:
		for i, item := range value {
			value[i] = filledIn("", item, counterpart(item, i, last), counterpart(item, i, live))
		}
		if len(value) > 0 {
			return value
		}
	case string:
		// Charts put a line feed where a certificate is to be injected.
		if value != "" && (key != "caBundle" || value != "Cg==") {
			return value
		}
	default:
		return value
	}
	if live != nil && reflect.DeepEqual(value, last) {
		return live
	}
	return value
}

// counterpart finds an item in another version of its list, by name or by place.
func counterpart(item any, place int, list any) any {
	others, _ := list.([]any)
	nameOf := func(item any) string {
		member, _ := item.(map[string]any)
		name, _ := member["name"].(string)
		return name
	}
	if name := nameOf(item); name != "" {
		place = slices.IndexFunc(others, func(other any) bool { return nameOf(other) == name })
	}
	if place < 0 || place >= len(others) {
		return nil
	}
	return others[place]
}

var autoscaler = schema.GroupVersionKind{Group: "autoscaling", Version: "v1", Kind: "HorizontalPodAutoscaler"}

// yieldReplicas keeps the number of replicas that an autoscaler has chosen.
func (r *Round) yieldReplicas(ctx context.Context, id plan.ID, manifest, last, live *unstructured.Unstructured) error {
	replicas := func(object *unstructured.Unstructured) int64 {
		if n, found, _ := unstructured.NestedInt64(object.Object, "spec", "replicas"); found {
			return n
		}
		return -1
	}
	wanted, has := replicas(manifest), replicas(live)
	if has < 0 || wanted == has || wanted == 0 || (wanted < 0 && has == 1) {
		return nil
	}
	scalers := csaupgrade.FindFieldsOwners(live.GetManagedFields(), metav1.ManagedFieldsOperationUpdate, fieldpath.NewSet(fieldpath.MakePathOrDie("spec", "replicas")))
	scalers = slices.DeleteFunc(scalers, func(f metav1.ManagedFieldsEntry) bool { return f.Subresource != "scale" })
	// People use kubectl, and Kubernetes' own autoscaler shows in its objects.
	scaled := wanted == replicas(last) && slices.ContainsFunc(scalers, func(f metav1.ManagedFieldsEntry) bool {
		return !strings.HasPrefix(f.Manager, "kubectl") && f.Manager != "kube-controller-manager"
	})
	if !scaled {
		targeted, err := r.autoscaled(ctx, id)
		if !targeted || has == 0 || err != nil {
			return err
		}
	}
	if len(scalers) > 0 {
		unstructured.RemoveNestedField(manifest.Object, "spec", "replicas")
		return nil
	}
	// Left out, a field that only we own would fall back to its default.
	return workload.Set(manifest, has, "spec", "replicas")
}

// autoscaled reports whether an autoscaler that is to stay has id as its target.
func (r *Round) autoscaled(ctx context.Context, id plan.ID) (bool, error) {
	list, err := r.cluster.List(ctx, autoscaler, id.Namespace, metav1.ListOptions{})
	if refused(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(list.Items, func(hpa unstructured.Unstructured) bool {
		own := plan.ID{GroupKind: autoscaler.GroupKind(), Namespace: hpa.GetNamespace(), Name: hpa.GetName()}
		target, _, _ := unstructured.NestedStringMap(hpa.Object, "spec", "scaleTargetRef")
		return target["kind"] == id.Kind && target["name"] == id.Name && !slices.Contains(r.leftovers(), own)
	}), nil
}
