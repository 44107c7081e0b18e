package orchestrator

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"emco/src/internal/chart"
	"emco/src/internal/fault"
	"emco/src/internal/revision"
	"emco/src/internal/store"
)

// render is a chart's output, before any action has changed it.
type render struct {
	Objects  []renderedObject `json:"objects"`
	Warnings []string         `json:"warnings,omitempty"`
}

type renderedObject struct {
	Blob store.BlobID `json:"blob"`
	// CRD marks an object of the chart's crds/ folder.
	CRD bool `json:"crd,omitempty"`
}

// renderApp fills in app.Render, and returns the objects' JSON. An app whose
// inputs are unchanged keeps its render, and with it any random values.
func (s *Service) renderApp(ctx context.Context, in inputs, app *appInputs, previous inputs) ([][]byte, error) {
	old := previous.app(app.Name)
	if old != nil && in.Release == previous.Release && in.Namespace == previous.Namespace &&
		old.Chart == app.Chart && old.Profile == app.Profile && maps.Equal(old.Overrides, app.Overrides) {
		app.Render = old.Render
		return s.db.GetBlobs(ctx, app.Render.blobs()...)
	}
	files, err := s.db.GetBlobs(ctx, app.Chart, app.Profile)
	if err != nil {
		return nil, err
	}
	output, err := s.charts.Render(ctx, chart.Input{
		App: app.Name, Chart: files[0], Profile: files[1], Release: in.Release, Namespace: in.Namespace, Overrides: app.Overrides,
	})
	if err != nil {
		return nil, fmt.Errorf("app %q: %w", app.Name, err)
	}
	app.Render = render{Warnings: output.Warnings}
	data := make([][]byte, len(output.Objects))
	for i, object := range output.Objects {
		data[i] = object.JSON
		app.Render.Objects = append(app.Render.Objects, renderedObject{Blob: s.db.ID(object.JSON), CRD: object.CRD})
	}
	return data, nil
}

func (r render) blobs() []store.BlobID {
	ids := make([]store.BlobID, len(r.Objects))
	for i, object := range r.Objects {
		ids[i] = object.Blob
	}
	return ids
}

// objects decodes an app's render, of which data is the JSON.
func (app appInputs) objects(ctx context.Context, data [][]byte) ([]*revision.Object, error) {
	for _, warning := range app.Render.Warnings {
		fault.Warn(ctx, "app %q: %s", app.Name, warning)
	}
	objects := make([]*revision.Object, len(data))
	for i, rendered := range app.Render.Objects {
		manifest := &unstructured.Unstructured{}
		if err := manifest.UnmarshalJSON(data[i]); err != nil {
			return nil, fault.Invalid.Errorf("app %q: %w", app.Name, err)
		}
		objects[i] = &revision.Object{App: app.Name, Manifest: manifest, Treatment: revision.Treatment{
			Stage: stageOf(manifest),
			Keep:  rendered.CRD || strings.EqualFold(strings.TrimSpace(manifest.GetAnnotations()["helm.sh/resource-policy"]), "keep"),
		}}
	}
	return objects, nil
}

// stageOf puts what other objects live in first, and the rest in Helm's order.
func stageOf(manifest *unstructured.Unstructured) int {
	if kind := manifest.GroupVersionKind().GroupKind(); kind == revision.Namespace || kind == revision.CRD {
		return 0
	}
	return 1 + chart.Stage(manifest.GetKind())
}
