package kube

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"emco/src/rsync/internal/plan"
)

// acceptMetadata asks for an object without its content, or whole from a server that cannot do that.
const acceptMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// receipt is as much of the reply to an apply as the usual case needs.
type receipt struct {
	Metadata struct {
		UID               string  `json:"uid"`
		ResourceVersion   string  `json:"resourceVersion"`
		Generation        int64   `json:"generation"`
		DeletionTimestamp string  `json:"deletionTimestamp"`
		ManagedFields     []claim `json:"managedFields"`
	} `json:"metadata"`
}

// firstTry is how an apply without force has gone.
type firstTry struct {
	applied *unstructured.Unstructured
	err     error
}

// applyUnseen sends a prepared body. If the outcome is not Done, the write has to
// go on in full, from the try if there is one.
func (c *Cluster) applyUnseen(ctx context.Context, step plan.Step, body []byte) (plan.Outcome, *firstTry) {
	id, kind := step.Subject, step.Wanted.GroupVersionKind()
	resource, err := c.resource(ctx, kind)
	if err != nil || resource.Namespaced != (id.Namespace != "") {
		return plan.Outcome{}, nil
	}
	data, err := call(ctx, c, func(ctx context.Context) ([]byte, error) {
		return read(ctx, at(c.raw.Patch(types.ApplyPatchType), resource, id.Namespace).Name(id.Name).
			Param("fieldManager", fieldManager).SetHeader("Accept", acceptMetadata).Body(body))
	})
	var reply receipt
	if err == nil {
		err = json.Unmarshal(data, &reply)
	}
	if err != nil {
		return plan.Outcome{}, &firstTry{err: c.declined(err, id, resource)}
	}
	meta := reply.Metadata
	if meta.DeletionTimestamp == "" && !slices.ContainsFunc(meta.ManagedFields, func(c claim) bool { return c.Manager != fieldManager && c.Subresource == "" }) {
		return plan.Outcome{Done: true, UID: meta.UID, Generation: meta.Generation, Mark: markOf(meta.ManagedFields), Version: Version(meta.ResourceVersion)}, nil
	}
	try := &firstTry{applied: &unstructured.Unstructured{}}
	try.err = try.applied.UnmarshalJSON(data)
	try.applied.SetGroupVersionKind(kind)
	return plan.Outcome{}, try
}

// at aims a request at a collection.
func at(request *rest.Request, resource metav1.APIResource, namespace string) *rest.Request {
	root := "/apis/" + resource.Group + "/" + resource.Version
	if resource.Group == "" {
		root = strings.Replace(root, "/apis//", "/api/", 1)
	}
	return request.AbsPath(root).NamespaceIfScoped(namespace, resource.Namespaced && namespace != "").Resource(resource.Name)
}
