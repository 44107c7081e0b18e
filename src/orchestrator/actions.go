package orchestrator

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"emco/src/internal/fault"
	"emco/src/internal/plugin"
	"emco/src/internal/revision"
	"emco/src/internal/tree"
)

// placementKey is the key in a group's intents that is not a controller.
const placementKey = "genericPlacementIntent"

// selection is one controller that a group's intents ask for.
type selection struct{ key, intent string }

// actionCall is one plugin's turn, with its frozen intent.
type actionCall struct {
	Plugin    string          `json:"plugin"`
	Intent    string          `json:"intent"`
	Priority  int             `json:"priority"`
	Arguments json.RawMessage `json:"arguments"`
}

// readIntentSets returns the placement intent and the controllers of a group.
func (s *Service) readIntentSets(ctx context.Context, name tree.Group) (placementIntent string, selected []selection, err error) {
	docs, err := intentSets.Docs(ctx, s.db, name.Key())
	if err != nil {
		return "", nil, err
	}
	for _, doc := range docs {
		for _, key := range slices.Sorted(maps.Keys(doc.Spec.Intent)) {
			switch value := doc.Spec.Intent[key]; {
			case value == "": // a GUI's way to leave it out
			case !strings.EqualFold(key, placementKey):
				selected = append(selected, selection{key, value})
			case placementIntent == "":
				placementIntent = value
			case placementIntent != value:
				fault.Warn(ctx, "the group's intents name two placement intents: %q is used, %q is not", placementIntent, value)
			}
		}
	}
	if placementIntent == "" {
		return "", nil, fault.Invalid.Errorf("the group has no intents object with the key %s", placementKey)
	}
	return placementIntent, selected, nil
}

// freezeActions resolves the selected controllers, lowest priority number first.
func (s *Service) freezeActions(ctx context.Context, name tree.Group, clusters []tree.Cluster, selected []selection, previous []actionCall) (calls []actionCall, err error) {
	for _, sel := range selected {
		intent := plugin.Intent{Group: name, Name: sel.intent, Clusters: clusters}
		action, err := s.resolve(ctx, sel.key, intent)
		if err != nil {
			return nil, err
		}
		call := actionCall{Plugin: action.Name(), Intent: sel.intent}
		same := func(other actionCall) bool { return other.Plugin == call.Plugin && other.Intent == call.Intent }
		if slices.ContainsFunc(calls, same) {
			continue
		}
		if call.Priority, err = s.priority(ctx, sel.key); err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(previous, same); i >= 0 {
			call.Arguments = previous[i].Arguments
		}
		if call.Arguments, err = action.Freeze(ctx, intent, call.Arguments); err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	slices.SortStableFunc(calls, func(a, b actionCall) int { return a.Priority - b.Priority })
	standing, err := s.freezeStanding(ctx, plugin.Intent{Group: name, Clusters: clusters})
	return append(calls, standing...), err
}

func (s *Service) freezeStanding(ctx context.Context, intent plugin.Intent) (calls []actionCall, err error) {
	for _, action := range plugin.Stage[plugin.Standing](s.plugins) {
		has, err := action.Has(ctx, intent)
		if has {
			calls = append(calls, actionCall{Plugin: action.Name()})
			calls[len(calls)-1].Arguments, err = action.Freeze(ctx, intent, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	return calls, nil
}

// resolve finds the built-in of the key's name, or else the one that has the
// intent, since users register EMCO's controllers under names of their own.
func (s *Service) resolve(ctx context.Context, key string, intent plugin.Intent) (plugin.Action, error) {
	candidates := slices.DeleteFunc(plugin.Stage[plugin.Action](s.plugins), func(action plugin.Action) bool {
		_, standing := action.(plugin.Standing)
		return standing
	})
	named := s.action(key)
	if slices.Contains(candidates, named) {
		candidates = []plugin.Action{named}
	}
	var names []string
	for _, action := range candidates {
		if has, err := action.Has(ctx, intent); has || err != nil {
			return action, err
		}
		names = append(names, action.Name())
	}
	if named != nil {
		return nil, fault.Invalid.Errorf("the group's intents name the %s intent %q, which does not exist", key, intent.Name)
	}
	return nil, fault.Invalid.Errorf("the key %q in the group's intents is none of the controllers %s, and none of them has an intent %q in this group",
		key, strings.Join(names, ", "), intent.Name)
}

func (s *Service) action(name string) plugin.Action {
	for _, action := range plugin.Stage[plugin.Action](s.plugins) {
		if action.Name() == name {
			return action
		}
	}
	return nil
}

// priority is that of the key's registration, which a built-in need not have.
func (s *Service) priority(ctx context.Context, key string) (int, error) {
	item, err := controllers.Get(ctx, s.db, controllers.Key("", key))
	if fault.NotFound.Is(err) {
		return 0, nil
	}
	if kind := item.Doc.Spec.Type; err == nil && kind != "action" {
		fault.Warn(ctx, "controller %q is registered with the type %q, but runs as an action", key, kind)
	}
	return item.Doc.Spec.Priority, err
}

func (s *Service) act(ctx context.Context, calls []actionCall, draft *revision.Draft) error {
	for _, call := range calls {
		if err := s.action(call.Plugin).Act(ctx, call.Arguments, draft); err != nil {
			return err
		}
	}
	return nil
}
