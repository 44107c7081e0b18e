package status

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"emco/src/internal/deployment"
	"emco/src/internal/resource"
	"emco/src/internal/store"
)

// Overall is the part of a full reply that all owners share.
type Overall struct {
	States States           `json:"states"`
	Status deployment.Phase `json:"status,omitempty"`
	Reason string           `json:"reason,omitempty"`
	// Counts are of the objects that pass the filters.
	Counts map[deployment.Delivery]int `json:"rsync-status,omitempty"`
}

// States is an owner's history.
type States struct {
	Deployment string              `json:"statusctxid"`
	Actions    []deployment.Action `json:"actions"`
}

// App is one app's state.
type App struct {
	Name     string    `json:"name"`
	Clusters []Cluster `json:"clusters,omitempty"`
}

// Cluster is one app's state on one cluster.
type Cluster struct {
	Provider     string                  `json:"cluster-provider,omitempty"`
	Name         string                  `json:"cluster,omitempty"`
	Connectivity deployment.Connectivity `json:"readystatus,omitempty"`
	Reason       string                  `json:"reason,omitempty"`
	Resources    []Resource              `json:"resources,omitempty"`
}

// Resource is one object's state.
type Resource struct {
	GVK       schema.GroupVersionKind `json:"GVK"`
	Name      string                  `json:"name"`
	Namespace string                  `json:"namespace,omitempty"`
	Delivery  deployment.Delivery     `json:"rsync-status,omitempty"`
	Reason    string                  `json:"reason,omitempty"`
	Detail    json.RawMessage         `json:"detail,omitempty"`
}

// Answer is everything that a status reply is made from.
type Answer struct {
	Query    Query
	Revision deployment.Revision
	Overall  Overall
	// Apps are filtered and sorted.
	Apps []App
}

// Ask answers a status request about the owner r.Key.
func Ask(r *resource.Request, deployments *deployment.Manager, db resource.DB) (Answer, error) {
	ctx := r.Context()
	q, err := ParseQuery(r.URL.RawQuery)
	if err != nil {
		return Answer{}, err
	}
	created, err := db.Created(ctx, r.Key)
	if err != nil {
		return Answer{}, err
	}
	l, err := deployments.Load(ctx, r.Key)
	if err != nil {
		return Answer{}, err
	}
	snapshot, err := deployments.Inspect(ctx, l, q.Instance)
	if err != nil {
		return Answer{}, err
	}
	a := Answer{Query: q, Revision: snapshot.Revision, Overall: Overall{
		States: States{
			Deployment: l.Current().Deployment,
			Actions:    slices.Concat([]deployment.Action{{State: deployment.Created, Time: created}}, l.Actions),
		},
		Status: snapshot.Phase, Reason: snapshot.Reason, Counts: map[deployment.Delivery]int{},
	}}
	err = a.arrange(ctx, snapshot, db.Store)
	return a, err
}

// arrange filters and counts the objects, and groups them by app and cluster.
func (a *Answer) arrange(ctx context.Context, snapshot deployment.Snapshot, blobs *store.Store) error {
	q := a.Query
	switch q.Form { // the list forms take fewer filters
	case ListApps:
		q = Query{Form: q.Form}
	case ListClusters:
		q = Query{Form: q.Form, Apps: q.Apps}
	case ListResources:
		q = Query{Form: q.Form, Apps: q.Apps, Clusters: q.Clusters}
	case Full:
	}
	details := map[store.BlobID]json.RawMessage{"": nil}
	apps := map[string][]Cluster{}
	for _, c := range snapshot.Clusters {
		if !passes(q.Clusters, c.Cluster) {
			continue
		}
		resources := map[string][]Resource{}
		for _, o := range c.Objects {
			if !passes(q.Apps, o.App) || !passes(q.Resources, o.Name) {
				continue
			}
			if o.Delivery != "" {
				a.Overall.Counts[o.Delivery]++
			}
			if q.Output == Summary {
				continue
			}
			if _, read := details[o.Manifest]; !read && q.Output == Detail {
				manifest, err := blobs.GetBlob(ctx, o.Manifest)
				if err != nil {
					return err
				}
				details[o.Manifest] = manifest
			}
			resources[o.App] = append(resources[o.App], Resource{
				GVK: schema.FromAPIVersionAndKind(o.APIVersion, o.Kind), Name: o.Name, Namespace: o.Namespace,
				Delivery: o.Delivery, Reason: o.Reason, Detail: details[o.Manifest],
			})
		}
		for app, list := range resources {
			slices.SortFunc(list, func(a, b Resource) int {
				return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.GVK.Kind, b.GVK.Kind), strings.Compare(a.Namespace, b.Namespace))
			})
			apps[app] = append(apps[app], Cluster{Provider: c.Provider, Name: c.Name, Connectivity: c.Connectivity, Reason: c.Reason, Resources: list})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(apps)) {
		a.Apps = append(a.Apps, App{Name: name, Clusters: apps[name]})
	}
	return nil
}
