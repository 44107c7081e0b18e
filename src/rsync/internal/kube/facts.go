package kube

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"emco/src/rsync/internal/plan"
)

// Facts are what a chart's .Capabilities tell.
type Facts struct {
	// Server is the address that gave them.
	Server  string `json:"server"`
	Version string `json:"version"`
	Major   string `json:"major"`
	Minor   string `json:"minor"`
	// APIs has each group/version and group/version/Kind, sorted.
	APIs []string `json:"apis"`
}

// Server returns the address of the API server.
func (c *Cluster) Server() string { return c.config.Host }

// Facts asks the cluster for its version and APIs. As in Helm, an API whose
// server is down is left out.
func (c *Cluster) Facts(ctx context.Context) (Facts, error) {
	info, err := getJSON[version.Info](ctx, c, "/version")
	if err != nil {
		return Facts{}, err
	}
	facts := Facts{Server: c.Server(), Version: info.GitVersion, Major: info.Major, Minor: info.Minor}
	groups, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && (!discovery.IsGroupDiscoveryFailedError(err) || ctx.Err() != nil) {
		return Facts{}, err
	}
	for _, group := range groups {
		for _, v := range group.Versions {
			facts.APIs = append(facts.APIs, v.GroupVersion)
		}
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			facts.APIs = append(facts.APIs, list.GroupVersion+"/"+resource.Kind)
		}
	}
	slices.Sort(facts.APIs)
	facts.APIs = slices.Compact(facts.APIs)
	return facts, nil
}

// Lookup reads an object, or without a name a list, as JSON. It gives nothing if
// there is no such object or kind, and a refusal apart from other errors.
func (c *Cluster) Lookup(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (found []byte, refusal string, err error) {
	if _, err = c.resource(ctx, kind); err == nil {
		found, err = c.read(ctx, kind, namespace, name)
	}
	switch {
	case errors.Is(err, errUnknownKind) || apierrors.IsNotFound(err):
		return nil, "", nil
	case err != nil && !passing(err) && ctx.Err() == nil:
		return nil, brief(err), nil
	}
	return found, "", err
}

func (c *Cluster) read(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) ([]byte, error) {
	if name == "" {
		list, err := c.List(ctx, kind, namespace, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		list.SetResourceVersion("") // it moves with every write to the cluster
		return list.MarshalJSON()
	}
	object, err := c.Get(ctx, plan.ID{GroupKind: kind.GroupKind(), Namespace: namespace, Name: name}, kind.GroupVersion().String())
	if object == nil || err != nil {
		return nil, err
	}
	return object.MarshalJSON()
}
