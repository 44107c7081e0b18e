package plugin_test

import (
	"context"
	"encoding/json"

	"emco/src/internal/plugin"
	"emco/src/internal/revision"
	"emco/src/internal/workload"
)

// Team labels each object with the team that the intent names.
type Team struct{}

func (Team) Name() string { return "team" }

// Has would look the intent up, if the plugin stored any.
func (Team) Has(_ context.Context, intent plugin.Intent) (bool, error) {
	return intent.Name == "edge" || intent.Name == "core", nil
}

func (Team) Freeze(_ context.Context, intent plugin.Intent, _ json.RawMessage) (json.RawMessage, error) {
	return json.Marshal(intent.Name)
}

func (Team) Act(_ context.Context, arguments json.RawMessage, draft *revision.Draft) error {
	var team string
	if err := json.Unmarshal(arguments, &team); err != nil {
		return err
	}
	labelled := map[*revision.Object]*revision.Object{} // clusters go on sharing their objects
	for _, cluster := range draft.Clusters {
		for i, o := range cluster.Objects {
			if labelled[o] == nil {
				labelled[o] = o.Copy()
				if err := workload.Set(labelled[o].Manifest, team, "metadata", "labels", "team"); err != nil {
					return err
				}
			}
			cluster.Objects[i] = labelled[o]
		}
	}
	return nil
}
