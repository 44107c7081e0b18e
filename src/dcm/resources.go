package dcm

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation"

	"emco/src/internal/resource"
	"emco/src/internal/store"
	"emco/src/internal/tree"
)

// The levels of a logical cloud.
const (
	adminLevel  = "0"
	tenantLevel = "1"
)

// adminNamespace is that of every cloud of the admin level.
const adminNamespace = "default"

type cloud = resource.Object[cloudSpec]

type cloudSpec struct {
	Namespace string `json:"namespace"`
	Level     string `json:"level"`
	User      user   `json:"user"`
}

type user struct {
	Name string `json:"user-name"`
	Type string `json:"type"`
}

var clouds = resource.Kind[cloud]{
	Noun: "logical cloud", Path: tree.CloudPath, Put: resource.PutExisting,
	Validate: func(c *cloud, r *resource.Rules) {
		if c.Spec.Level != "" {
			r.OneOf("spec.level", c.Spec.Level, adminLevel, tenantLevel)
		}
		if problems := validation.IsDNS1123Label(cmp.Or(c.Spec.Namespace, adminNamespace)); len(problems) > 0 {
			r.Failf("spec.namespace", "%q is not the name of a namespace: %s", c.Spec.Namespace, problems[0])
		}
		r.Text("spec.user.user-name", c.Spec.User.Name, 20)
		r.Text("spec.user.type", c.Spec.User.Type, resource.MaxName)
	},
}

type reference = resource.Object[referenceSpec]

type referenceSpec struct {
	Provider       string `json:"cluster-provider"`
	Cluster        string `json:"cluster-name"`
	LoadBalancerIP string `json:"loadbalancer-ip"`
	Certificate    string `json:"certificate"`
}

func (s referenceSpec) cluster() tree.Cluster {
	return tree.Cluster{Provider: s.Provider, Name: s.Cluster}
}

var references = resource.Kind[reference]{
	Noun: "cluster reference", Path: tree.CloudPath + "/cluster-references/{reference}",
	Validate: func(c *reference, r *resource.Rules) {
		r.Name("spec.cluster-provider", c.Spec.Provider, resource.MaxName)
		r.Name("spec.cluster-name", c.Spec.Cluster, resource.MaxName)
		r.Text("spec.loadbalancer-ip", c.Spec.LoadBalancerIP, 16)
		c.Spec.Certificate = "" // output only
	},
	Refs: func(_ store.Key, c reference) []store.Key { return []store.Key{c.Spec.cluster().Key()} },
}
