package orchestrator

import (
	"context"
	"strings"

	"emco/src/internal/resource"
)

// The types of controller.
const (
	placementType = "placement"
	actionType    = "action"
)

type controller = resource.Object[controllerSpec]

// controllerSpec is a registration. Its host and port are stored and never dialled.
type controllerSpec struct {
	Host     string `json:"host"`
	Port     int    `json:"port"`
	Type     string `json:"type"`
	Priority int    `json:"priority"`
	// URL makes it a webhook.
	URL string `json:"url,omitempty"`
}

var controllers = resource.Kind[controller]{
	Noun: "controller", Path: "/controllers/{controller}",
	Validate: func(c *controller, r *resource.Rules) {
		r.Text("spec.host", c.Spec.Host, resource.MaxName)
		r.Range("spec.port", c.Spec.Port, 0, 50000)
		r.Text("spec.type", c.Spec.Type, 48)
		r.Range("spec.priority", c.Spec.Priority, 0, 100)
		if c.Spec.URL == "" {
			return
		}
		r.OneOf("spec.type", c.Spec.Type, placementType, actionType)
		if strings.EqualFold(c.Metadata.Name, placementKey) {
			r.Failf("metadata.name", "%s is a key of its own in a group's intents, and cannot select a webhook", placementKey)
		}
	},
}

// beforeController keeps webhooks on the allowed hosts.
func (s *Service) beforeController(_ context.Context, c resource.Change[controller]) error {
	var rules resource.Rules
	if address := c.New.Spec.URL; address != "" {
		if err := s.webhooks.Check(address); err != nil {
			rules.Failf("spec.url", "%v", err)
		}
	}
	return rules.Err()
}

// trafficControllers are stored because users' files register them.
var trafficControllers = resource.Kind[controller]{
	Noun: "traffic controller", Path: "/dtc-controllers/{controller}",
	Validate: func(c *controller, r *resource.Rules) {
		if c.Spec.Host == "" {
			r.Failf("spec.host", "is required")
		}
		r.Text("spec.host", c.Spec.Host, resource.MaxName)
		r.Range("spec.port", c.Spec.Port, 1, 65535)
		r.OneOf("spec.type", c.Spec.Type, actionType)
		r.Range("spec.priority", c.Spec.Priority, 1, 100)
		if c.Spec.URL != "" {
			r.Failf("spec.url", "would never be called: register a webhook at /v2/controllers")
		}
	},
}
