package revision

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"emco/src/internal/fault"
	"emco/src/internal/store"
	"emco/src/internal/tree"
	"emco/src/internal/workload"
)

// The kinds that many deployments may hold at once.
var (
	Namespace = schema.GroupKind{Kind: "Namespace"}
	CRD       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// Draft is a revision in the making.
type Draft struct {
	// Deployment is the id that the objects are labelled with.
	Deployment string
	// Namespace receives the objects that state none.
	Namespace string
	// Apps names every app, also one that has no objects.
	Apps     []string
	Clusters []*ClusterDraft
	Holds    []Hold
	Inputs   json.RawMessage
	// Uses lists the blobs that Inputs names, and Attached holds those of them
	// that may not be stored yet.
	Uses     []store.BlobID
	Attached map[store.BlobID][]byte
}

// ClusterDraft is a draft's share for one cluster.
type ClusterDraft struct {
	Cluster tree.Cluster
	Objects []*Object
}

// Object is a manifest with its place. Clusters share objects, so to change
// one, put a Copy in its place.
type Object struct {
	App      string
	Manifest *unstructured.Unstructured
	Treatment
	// Intents names the interface intent behind each network device that has one.
	Intents map[string]string
}

// Copy returns an object that can be changed.
func (o *Object) Copy() *Object {
	c := *o
	c.Manifest = o.Manifest.DeepCopy()
	return &c
}

func (o *Object) String() string {
	return fmt.Sprintf("%s %s of app %s", o.Manifest.GetKind(), o.Manifest.GetName(), o.App)
}

// Networking returns what the object's pods ask of the network, if it has any.
func (d *Draft) Networking(o *Object) (workload.Networking, error) {
	template, ok := workload.TemplateOf(o.Manifest)
	if !ok {
		return workload.Networking{}, nil
	}
	return template.Networking(cmp.Or(o.Manifest.GetNamespace(), d.Namespace))
}

// Sealed is a finished revision whose blobs may not be stored yet.
type Sealed struct {
	ID      store.BlobID
	Content Content
	Blobs   map[store.BlobID][]byte
}

// Save stores the blobs.
func (s *Sealed) Save(ctx context.Context, db *store.Store) error {
	data := make([][]byte, 0, len(s.Blobs))
	for _, blob := range s.Blobs {
		data = append(data, blob)
	}
	_, err := db.PutBlobs(ctx, data...)
	return err
}

// Seal labels the objects and freezes the draft. name gives a blob its id.
func (d *Draft) Seal(ctx context.Context, name func([]byte) store.BlobID) (*Sealed, error) {
	s := sealer{draft: d, name: name, entries: map[*Object]Entry{}, blobs: map[store.BlobID][]byte{}}
	maps.Copy(s.blobs, d.Attached)
	content := Content{Holds: slices.Clone(d.Holds), Inputs: d.Inputs, Uses: d.Uses}
	for _, c := range d.Clusters {
		list, err := s.list(ctx, c)
		if err != nil {
			return nil, err
		}
		content.Targets = append(content.Targets, Target{Cluster: c.Cluster, Namespace: d.Namespace, List: list})
		content.Holds = append(content.Holds, s.holds(c)...)
	}
	slices.SortFunc(content.Targets, func(a, b Target) int { return a.Cluster.Compare(b.Cluster) })
	id, err := s.add(json.Marshal(content))
	return &Sealed{ID: id, Content: content, Blobs: s.blobs}, err
}

type sealer struct {
	draft   *Draft
	name    func([]byte) store.BlobID
	entries map[*Object]Entry
	blobs   map[store.BlobID][]byte
}

func (s *sealer) add(data []byte, err error) (store.BlobID, error) {
	if err != nil {
		return "", err
	}
	id := s.name(data)
	s.blobs[id] = data
	return id, nil
}

func (s *sealer) list(ctx context.Context, c *ClusterDraft) (store.BlobID, error) {
	var list List
	for _, o := range c.Objects {
		entry, ok := s.entries[o]
		if !ok {
			var err error
			if entry, err = s.entry(ctx, o); err != nil {
				return "", fault.Invalid.Errorf("%s: %w", o, err)
			}
			s.entries[o] = entry
		}
		list.Entries = append(list.Entries, entry)
	}
	slices.SortStableFunc(list.Entries, func(a, b Entry) int { return a.Stage - b.Stage })
	return s.add(json.Marshal(list))
}

// holds lists the cluster and the networks that its objects use.
func (s *sealer) holds(c *ClusterDraft) []Hold {
	holds := []Hold{{Key: c.Cluster.Key()}}
	for _, o := range c.Objects {
		if s.entries[o].Interfaces == "" {
			continue
		}
		networking, _ := s.draft.Networking(o) // entry has warned
		for _, device := range networking.Interfaces {
			if network := (Hold{Key: c.Cluster.NetworkKey(device.Network)}); !slices.Contains(holds, network) {
				holds = append(holds, network)
			}
		}
	}
	return holds
}

func (s *sealer) entry(ctx context.Context, o *Object) (Entry, error) {
	manifest, label := o.Manifest.DeepCopy(), LabelValue(s.draft.Deployment, o.App)
	if err := workload.Set(manifest, label, "metadata", "labels", Label); err != nil {
		return Entry{}, err
	}
	template, pods := workload.TemplateOf(manifest)
	if pods = pods && template.MakesPods(); pods {
		if err := template.SetLabel(Label, label); err != nil {
			return Entry{}, err
		}
	}
	networking, err := s.draft.Networking(o)
	if err != nil {
		fault.Warn(ctx, "%s: %v", o, err)
	}
	id, err := s.add(json.Marshal(manifest.Object))
	return Entry{
		App: o.App, APIVersion: manifest.GetAPIVersion(), Kind: manifest.GetKind(),
		Namespace: manifest.GetNamespace(), Name: manifest.GetName(), Manifest: id, Treatment: o.Treatment,
		Pods: pods, Interfaces: networking.Fingerprint, Addresses: networking.Addresses(),
	}, err
}
