// Package revision is the immutable form of what a deployment puts on its
// clusters. All of it lives in blobs, so whatever clusters or revisions have in
// common is stored once.
package revision

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"emco/src/internal/store"
	"emco/src/internal/tree"
	"emco/src/internal/workload"
)

// Content is what one revision wants.
type Content struct {
	// Targets are ordered by cluster.
	Targets []Target `json:"targets"`
	// Holds lists what must stay, or stay free, while the revision is wanted.
	Holds []Hold `json:"holds,omitempty"`
	// Inputs are the frozen intents, in a form that belongs to the service that
	// made the revision. Uses lists the blobs that they name.
	Inputs json.RawMessage `json:"inputs,omitempty"`
	Uses   []store.BlobID  `json:"uses,omitempty"`
}

// Target is a revision's share for one cluster.
type Target struct {
	Cluster tree.Cluster `json:"cluster"`
	// Namespace receives the objects that state none.
	Namespace string       `json:"namespace"`
	List      store.BlobID `json:"list"`
}

// Hold is a logical cloud, cluster, network or static address in use.
type Hold struct {
	Key store.Key `json:"key"`
	// Address and By are set for a static address, which has only one holder.
	Address workload.Address `json:"address,omitzero"`
	By      Holder           `json:"by,omitzero"`
	// Advisory marks an address that others may hold too, with a warning.
	Advisory bool `json:"advisory,omitempty"`
}

// Holder is the workload that has an address.
type Holder struct {
	App       string `json:"app"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Interface string `json:"interface,omitempty"`
	// Intent names the interface intent, unless the chart set the address.
	Intent string `json:"intent,omitempty"`
}

func (h Holder) String() string {
	workload := fmt.Sprintf("%s %s of app %s", h.Kind, h.Name, h.App)
	if h.Intent == "" {
		return workload + " (in its chart's annotation)"
	}
	return fmt.Sprintf("the interface %q of %s", h.Intent, workload)
}

// List is the objects of one cluster, in the order of their stages.
type List struct {
	Entries []Entry `json:"entries"`
}

// Entry describes one object, fully enough to plan without its manifest.
type Entry struct {
	App        string `json:"app"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Namespace is as the manifest states it, which may be not at all.
	Namespace string       `json:"namespace,omitempty"`
	Name      string       `json:"name"`
	Manifest  store.BlobID `json:"manifest"`
	Treatment

	// Pods is set if the object has a pod template.
	Pods bool `json:"pods,omitempty"`
	// Interfaces is the fingerprint of the pod template's networking.
	Interfaces string             `json:"interfaces,omitempty"`
	Addresses  []workload.Address `json:"addresses,omitempty"`
}

// Treatment says how an object is delivered.
type Treatment struct {
	// Stage orders the objects. Those of one stage are sent together.
	Stage int `json:"stage"`
	// Keep leaves the object on the cluster when it is no longer wanted.
	Keep bool `json:"keep,omitempty"`
	// Immutable makes a changed spec delete the object and create it again.
	Immutable bool `json:"immutable,omitempty"`
}

// GroupVersionKind returns the entry's type.
func (e Entry) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(e.APIVersion, e.Kind)
}
