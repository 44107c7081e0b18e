package ovnaction

import (
	"cmp"
	"net"
	"net/netip"
	"strings"

	"emco/src/internal/resource"
	"emco/src/internal/tree"
)

const (
	controllerPath = tree.GroupPath + "/network-controller-intent/{intent}"
	workloadPath   = controllerPath + "/workload-intents/{workload}"
	maxName        = 63
)

var controllerIntents = resource.Kind[resource.Plain]{Noun: "network controller intent", Path: controllerPath}

type workloadIntent = resource.Object[workloadSpec]

type workloadSpec struct {
	App  string `json:"application-name"`
	Name string `json:"workload-resource"`
	Kind string `json:"type"`
}

var workloadIntents = resource.Kind[workloadIntent]{
	Noun: "workload intent", Path: workloadPath,
	Validate: func(w *workloadIntent, r *resource.Rules) {
		r.Name("spec.application-name", w.Spec.App, resource.MaxName)
		r.Name("spec.workload-resource", w.Spec.Name, 254)
		r.Name("spec.type", w.Spec.Kind, resource.MaxName)
	},
}

type interfaceIntent = resource.Object[interfaceSpec]

type interfaceSpec struct {
	Device         string `json:"interface"`
	Network        string `json:"name"`
	DefaultGateway string `json:"defaultGateway"`
	addresses
}

type addresses struct {
	IP  string `json:"ipAddress,omitempty"`
	MAC string `json:"macAddress,omitempty"`
}

var interfaceIntents = resource.Kind[interfaceIntent]{
	Noun: "interface", Path: workloadPath + "/interfaces/{interface}",
	Validate: func(i *interfaceIntent, r *resource.Rules) {
		r.Name("spec.interface", i.Spec.Device, maxName)
		r.Name("spec.name", i.Spec.Network, maxName)
		i.Spec.DefaultGateway = strings.ToLower(cmp.Or(i.Spec.DefaultGateway, "false"))
		r.OneOf("spec.defaultGateway", i.Spec.DefaultGateway, "true", "false")
		i.Spec.validate("spec", r)
	},
}

func (a addresses) validate(field string, r *resource.Rules) {
	if ip, err := netip.ParseAddr(a.IP); a.IP != "" && (err != nil || ip.Zone() != "") {
		r.Failf(field+".ipAddress", "%q is not an IP address without a prefix length, such as 10.7.0.20", a.IP)
	}
	if _, err := net.ParseMAC(a.MAC); a.MAC != "" && err != nil {
		r.Failf(field+".macAddress", "%q is not a MAC address such as 02:00:00:07:00:14", a.MAC)
	}
}
