package orchestrator

import (
	"cmp"
	"slices"

	"emco/src/internal/fault"
	"emco/src/internal/resource"
	"emco/src/internal/status"
	"emco/src/internal/tree"
)

// identity opens every status reply.
type identity struct {
	Project      string `json:"project"`
	CompositeApp string `json:"composite-app-name" v22:"compositeApp"`
	Version      string `json:"composite-app-version" v22:"compositeAppVersion"`
	Profile      string `json:"composite-profile-name" v22:"compositeProfile"`
	Name         string `json:"name"`
}

// groupStatus is the full form of the reply.
type groupStatus struct {
	identity
	status.Overall
	Apps []status.App `json:"apps,omitempty"`
}

// groupLists is the reply in a list form.
type groupLists struct {
	identity
	status.Lists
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
		return status.Reply(answer, groupLists{id, answer.Lists(in.appNames())})
	}
	for _, app := range answer.Query.Apps {
		leaving := slices.ContainsFunc(answer.Apps, func(a status.App) bool { return a.Name == app })
		if answer.Revision.Content != "" && in.app(app) == nil && !leaving {
			return nil, fault.Invalid.Errorf("the instance has no app %q", app)
		}
	}
	return status.Reply(answer, groupStatus{id, answer.Overall, answer.Apps})
}
