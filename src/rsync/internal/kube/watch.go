package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

// List reads the objects of a kind in a namespace, if the kind has those.
func (c *Cluster) List(ctx context.Context, kind schema.GroupVersionKind, namespace string, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	resource, err := c.anyVersion(ctx, kind)
	if err != nil {
		return nil, err
	}
	list, err := call(ctx, c, func(ctx context.Context) (*unstructured.UnstructuredList, error) {
		return c.client(resource, namespace).List(ctx, options)
	})
	c.forgetIfUnserved(err, resource)
	return list, err
}

// Watch follows what List has read. It lasts, and so takes none of the slots.
func (c *Cluster) Watch(ctx context.Context, kind schema.GroupVersionKind, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	resource, err := c.anyVersion(ctx, kind)
	if err != nil {
		return nil, err
	}
	w, err := c.client(resource, namespace).Watch(ctx, options)
	c.forgetIfUnserved(err, resource)
	return w, c.answered(ctx, err)
}
