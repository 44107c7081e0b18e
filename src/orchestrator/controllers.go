package orchestrator

import "emco/src/internal/resource"

type controller = resource.Object[controllerSpec]

// controllerSpec is a registration. Its host and port are stored and never dialled.
type controllerSpec struct {
	Host     string `json:"host"`
	Port     int    `json:"port"`
	Type     string `json:"type"`
	Priority int    `json:"priority"`
}

var controllers = resource.Kind[controller]{
	Noun: "controller", Path: "/controllers/{controller}",
	Validate: func(c *controller, r *resource.Rules) {
		r.Text("spec.host", c.Spec.Host, resource.MaxName)
		r.Range("spec.port", c.Spec.Port, 0, 50000)
		r.Text("spec.type", c.Spec.Type, 48)
		r.Range("spec.priority", c.Spec.Priority, 0, 100)
	},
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
		r.OneOf("spec.type", c.Spec.Type, "action")
		r.Range("spec.priority", c.Spec.Priority, 1, 100)
	},
}
