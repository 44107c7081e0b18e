package clm

import "emco/src/internal/resource"

type controller = resource.Object[controllerSpec]

type controllerSpec struct {
	Host     string `json:"host"`
	Port     int    `json:"port"`
	Priority int    `json:"priority,omitempty"`
}

// controllers are stored because users' files register them. They get no events.
var controllers = resource.Kind[controller]{
	Noun: "cluster controller", Path: "/clm-controllers/{controller}", Put: resource.PutOK,
	Validate: func(c *controller, r *resource.Rules) {
		if c.Spec.Host == "" {
			r.Failf("spec.host", "is required")
		}
		r.Text("spec.host", c.Spec.Host, resource.MaxName)
		r.Range("spec.port", c.Spec.Port, 1, 50000)
		r.Range("spec.priority", c.Spec.Priority, 0, 100)
	},
}
