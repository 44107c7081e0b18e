package gac

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"emco/src/internal/fault"
	"emco/src/internal/patch"
	"emco/src/internal/plugin"
	"emco/src/internal/resource"
	"emco/src/internal/tree"
)

// maxContent bounds the files and patch values of one intent, which every revision has in its inputs.
const maxContent = 8 << 20

// frozenTarget is a resource with its customizations, as a revision keeps it.
type frozenTarget struct {
	Name   string    `json:"name"`
	App    string    `json:"app"`
	Object reference `json:"object"`
	// Manifest is set for a new object, and Selector for live ones.
	Manifest json.RawMessage `json:"manifest,omitempty"`
	Selector patch.Selector  `json:"selector,omitempty"`
	Changes  []change        `json:"customizations,omitempty"`
}

// change is a customization with its files read and its values fetched.
type change struct {
	Name string `json:"name"`
	// Scope is nil for all clusters. Otherwise Clusters are those of the group that it resolved to.
	Scope    *scope         `json:"scope,omitempty"`
	Clusters []tree.Cluster `json:"clusters,omitempty"`
	Entries  []entry        `json:"entries,omitempty"`
	Steps    []patch.Step   `json:"steps,omitempty"`
}

// scope has either a label or a cluster.
type scope struct {
	Provider string `json:"provider"`
	Label    string `json:"label,omitempty"`
	Cluster  string `json:"cluster,omitempty"`
	Mode     string `json:"mode"`
}

// freezer reads one intent.
type freezer struct {
	*Service
	clusters []tree.Cluster
	fetcher  fetcher
	size     int
}

// Freeze implements plugin.Action.
func (s *Service) Freeze(ctx context.Context, intent plugin.Intent, _ json.RawMessage) (json.RawMessage, error) {
	items, err := targets.List(ctx, s.db, keyOf(intent))
	if err != nil {
		return nil, err
	}
	f := freezer{Service: s, clusters: intent.Clusters, fetcher: fetcher{guard: s.values, known: map[string]json.RawMessage{}}}
	frozen := make([]frozenTarget, len(items))
	for i, item := range items {
		if frozen[i], err = f.target(ctx, item); err != nil {
			return nil, fmt.Errorf("generic resource %q: %w", item.Doc.Metadata.Name, err)
		}
	}
	return json.Marshal(frozen)
}

func (f *freezer) count(size int) error {
	if f.size += size; f.size > maxContent {
		return fault.Invalid.Errorf("the intent's files and patches are larger than the limit of %d MiB in all", maxContent>>20)
	}
	return nil
}

func (f *freezer) target(ctx context.Context, item resource.Item[target]) (frozenTarget, error) {
	spec := item.Doc.Spec
	t := frozenTarget{Name: item.Doc.Metadata.Name, App: spec.App, Object: spec.Object, Selector: patch.Selector(spec.Selector)}
	children, err := customizations.List(ctx, f.db, item.Key)
	if err != nil {
		return t, err
	}
	empty := item.File == ""
	for _, child := range children {
		c, err := f.change(ctx, child, spec.dataKind())
		if err != nil {
			return t, fmt.Errorf("customization %q: %w", child.Doc.Metadata.Name, err)
		}
		t.Changes, empty = append(t.Changes, c), empty && len(child.Files)+len(child.Doc.Spec.Operations) == 0
	}
	switch {
	case !isTrue(spec.NewObject) && len(children) == 0:
		fault.Warn(ctx, "generic resource %q patches nothing, as it has no customization", t.Name)
	case isTrue(spec.NewObject) && empty:
		err = fault.Invalid.Errorf("the %s would be empty: give it a customization with files", spec.dataKind())
	case isTrue(spec.NewObject):
		t.Manifest, err = f.manifest(ctx, item)
	}
	return t, err
}

func (f *freezer) manifest(ctx context.Context, item resource.Item[target]) (json.RawMessage, error) {
	files, err := item.Contents(ctx, f.db)
	if err != nil {
		return nil, err
	}
	object, err := item.Doc.Spec.manifest(files)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	return data, f.count(len(data))
}

func (f *freezer) change(ctx context.Context, item resource.Item[customization], dataKind string) (c change, err error) {
	spec := item.Doc.Spec
	if c.Name = item.Doc.Metadata.Name; isTrue(spec.ClusterSpecific) {
		// One that applies nowhere fetches nothing.
		if err := f.resolve(ctx, spec.Clusters, &c); err != nil || len(c.Clusters) == 0 {
			return c, err
		}
	}
	files, err := item.Contents(ctx, f.db)
	if err != nil {
		return c, err
	}
	for _, file := range files {
		if err := f.count(len(file.Data)); err != nil {
			return c, err
		}
	}
	if c.Entries, c.Steps, err = readFiles(ctx, item.Doc, dataKind, files); err != nil || len(spec.Operations) == 0 {
		return c, err
	}
	body, err := f.operations(ctx, spec)
	c.Steps = append(c.Steps, patch.Step{Source: fmt.Sprintf("customization %q", c.Name), Type: patch.JSON, Body: body})
	return c, err
}

// resolve gives a change its scope, and the clusters that it applies to.
func (f *freezer) resolve(ctx context.Context, info clusterInfo, c *change) (err error) {
	c.Scope = &scope{Provider: info.Provider, Mode: strings.ToLower(info.Mode)}
	named := []tree.Cluster{{Provider: info.Provider, Name: info.Cluster}}
	if info.byLabel() {
		c.Scope.Label = info.Label
		if named, err = f.labels.Labelled(ctx, info.Provider, info.Label); err != nil {
			return err
		}
	} else {
		c.Scope.Cluster = info.Cluster
	}
	selected := setOf(named)
	if !slices.ContainsFunc(f.clusters, func(cluster tree.Cluster) bool { return selected[cluster] }) {
		fault.Warn(ctx, "customization %q: none of the group's clusters has its provider and %s", c.Name, strings.ToLower(info.Scope))
	}
	for _, cluster := range f.clusters {
		if selected[cluster] == (c.Scope.Mode == "allow") {
			c.Clusters = append(c.Clusters, cluster)
		}
	}
	return nil
}

func setOf(clusters []tree.Cluster) map[tree.Cluster]bool {
	set := make(map[tree.Cluster]bool, len(clusters))
	for _, cluster := range clusters {
		set[cluster] = true
	}
	return set
}

// operations returns a JSON patch with its values fetched.
func (f *freezer) operations(ctx context.Context, spec customizationSpec) (json.RawMessage, error) {
	fetch := func(template string) (json.RawMessage, error) {
		u, err := spec.Clusters.address(template)
		if err != nil {
			return nil, err
		}
		value, err := f.fetcher.value(ctx, u)
		if err != nil {
			return nil, err
		}
		return value, f.count(len(value))
	}
	operations := make([]operation, len(spec.Operations))
	for i, o := range spec.Operations {
		if err := f.count(len(o.Path) + len(o.From) + len(o.Value)); err != nil {
			return nil, err
		}
		value, err := substitute(o.Value, fetch)
		if err != nil {
			return nil, fault.Invalid.Errorf("%w", err)
		}
		operations[i] = operation{Op: strings.ToLower(o.Op), Path: o.Path, From: o.From, Value: value}
	}
	return json.Marshal(operations)
}
