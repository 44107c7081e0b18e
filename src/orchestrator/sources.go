package orchestrator

import (
	"context"
	"fmt"

	"emco/src/internal/chartsource"
	"emco/src/internal/resource"
)

// appDocument has a spec only if its chart was fetched.
type appDocument struct {
	resource.Plain
	Spec struct {
		Chart chartsource.Ref `json:"chart"`
	} `json:"spec,omitzero"`
}

// chartSource lets an app name its chart, which is fetched once and pinned.
func chartSource(fetcher *chartsource.Fetcher) *resource.Source[appDocument] {
	return &resource.Source[appDocument]{
		Field: "spec.chart",
		Named: func(app appDocument) bool { return app.Spec.Chart != chartsource.Ref{} },
		Keep: func(app *appDocument, stored appDocument, archive []byte) bool {
			keep := stored.Spec.Chart.Keeps(app.Spec.Chart, archive)
			if keep {
				app.Spec.Chart = stored.Spec.Chart
			}
			return keep
		},
		Fetch: func(ctx context.Context, app *appDocument) (archive []byte, err error) {
			if app.Spec.Chart, archive, err = fetcher.Fetch(ctx, app.Spec.Chart); err != nil {
				return nil, fmt.Errorf("spec.chart: %w", err)
			}
			return archive, nil
		},
	}
}
