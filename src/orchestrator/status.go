package orchestrator

import (
	"cmp"
	"net/http"
	"slices"

	"emco/src/internal/fault"
	"emco/src/internal/resource"
	"emco/src/internal/status"
	"emco/src/internal/tree"
)

// identity opens every status reply.
type identity struct {
	Project      string `json:"project"`
	CompositeApp string `json:"composite-app-name"`
	Version      string `json:"composite-app-version"`
	Profile      string `json:"composite-profile-name"`
	Name         string `json:"name"`
}

func (s *Service) status(r *resource.Request) (*resource.Reply, error) {
	item, err := groups.Get(r.Context(), s.db, r.Key)
	if err != nil {
		return nil, err
	}
	answer, err := status.Ask(r, s.deployments, s.db)
	if err != nil {
		return nil, err
	}
	in, err := s.inputsOf(r.Context(), answer.Revision.Content)
	if err != nil {
		return nil, err
	}
	name := tree.GroupOf(r.Key)
	id := identity{name.Project, name.CompositeApp, name.Version, cmp.Or(in.CompositeProfile, item.Doc.Spec.Profile), name.Name}
	if answer.Query.Form != status.Full {
		return resource.JSON(http.StatusOK, struct {
			identity
			status.Lists
		}{id, answer.Lists(in.appNames())})
	}
	for _, app := range answer.Query.Apps {
		leaving := slices.ContainsFunc(answer.Apps, func(a status.App) bool { return a.Name == app })
		if answer.Revision.Content != "" && in.app(app) == nil && !leaving {
			return nil, fault.Invalid.Errorf("the instance has no app %q", app)
		}
	}
	return resource.JSON(http.StatusOK, struct {
		identity
		status.Overall
		Apps []status.App `json:"apps,omitempty"`
	}{id, answer.Overall, answer.Apps})
}
