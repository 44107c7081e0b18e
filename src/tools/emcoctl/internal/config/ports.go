package config

import (
	"fmt"

	"emco/src/tools/emcoctl/internal/anchor"
)

// Ports are the ports on localhost that are dialled when nothing is configured.
type Ports map[anchor.Service]int

// DefaultPorts returns the ports that the services of EMCO 22 listen on.
func DefaultPorts() Ports {
	return Ports{
		anchor.Orchestrator: 9015,
		anchor.CLM:          9061,
		anchor.DCM:          9077,
		anchor.NCM:          9081,
		anchor.OVNAction:    9051,
		anchor.GAC:          9020,
		anchor.DTC:          9018,
		anchor.HPAPlacement: 9091,
		anchor.SFC:          9055,
		anchor.SFCClient:    9057,
		anchor.WorkflowMgr:  9095,
		anchor.TAC:          9064,
		anchor.CACert:       9036,
		anchor.Policy:       9060,
	}
}

// fromPorts falls back to the orchestrator's port, because that is where the
// all-in-one server answers for every service.
func fromPorts(ports Ports) Config {
	services := map[anchor.Service]string{}
	for service, port := range ports {
		services[service] = fmt.Sprintf("http://localhost:%d", port)
	}
	return Config{
		Origin:   "Warning: no config file found, using the default ports on localhost",
		services: services,
		fallback: services[anchor.Orchestrator],
	}
}
