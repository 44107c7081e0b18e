package resource

import (
	"context"
	"net/http"

	"github.com/gorilla/mux"
)

// OnRoute has matched called with the template of each request's route, such as
// /v2/projects/{project}, before the request is served.
func (a *API) OnRoute(matched func(ctx context.Context, template string)) {
	a.router.Use(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if template, err := mux.CurrentRoute(r).GetPathTemplate(); err == nil {
				matched(r.Context(), template)
			}
			next.ServeHTTP(w, r)
		})
	})
}
