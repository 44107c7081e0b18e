package rbac

import (
	"cmp"
	"maps"
	"slices"
)

// Target is what a right is about. No namespace means the whole cluster, and no
// name every object.
type Target struct{ Namespace, Group, Resource, Name string }

// All returns the target of all objects of the resource, in the same namespace.
func (t Target) All() Target {
	t.Name = ""
	return t
}

func (t Target) compare(u Target) int {
	return cmp.Or(cmp.Compare(t.Namespace, u.Namespace), cmp.Compare(t.Group, u.Group), cmp.Compare(t.Resource, u.Resource), cmp.Compare(t.Name, u.Name))
}

// Right is one verb on one target.
type Right struct {
	Target
	Verb string
}

// Rights is a set of rights.
type Rights map[Right]bool

// Allow adds rights.
func (r Rights) Allow(target Target, verbs ...string) {
	for _, verb := range verbs {
		r[Right{target, verb}] = true
	}
}

// implied reports whether a wider right of the set includes this one.
func (r Rights) implied(right Right) bool {
	unnamed, everywhere, both := right, right, right
	unnamed.Name, everywhere.Namespace, both.Name, both.Namespace = "", "", "", ""
	return slices.ContainsFunc([]Right{unnamed, everywhere, both}, func(wider Right) bool { return wider != right && r[wider] })
}

// Manifests returns a role of the name for the cluster and for each namespace
// that has rights, each with its binding if there are subjects. Of the namespaces
// to create, those that get a role come before it.
func (r Rights) Manifests(name string, subjects []Subject, create map[string]bool) []Manifest {
	manifests, rules := []Manifest{}, r.rules()
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		role := Manifest{APIVersion: Group + "/v1", Kind: "Role", Metadata: Name{name, namespace}, Rules: rules[namespace]}
		if namespace == "" {
			role.Kind = "ClusterRole"
		} else if create[namespace] {
			manifests = append(manifests, Manifest{APIVersion: "v1", Kind: "Namespace", Metadata: Name{Name: namespace}})
		}
		if manifests = append(manifests, role); len(subjects) > 0 {
			manifests = append(manifests, Manifest{
				APIVersion: role.APIVersion, Kind: role.Kind + "Binding", Metadata: role.Metadata,
				RoleRef: &Subject{APIGroup: Group, Kind: role.Kind, Name: name}, Subjects: subjects,
			})
		}
	}
	return manifests
}

// rules returns those of each namespace. Names with the same verbs share one.
func (r Rights) rules() map[string][]Rule {
	verbs := map[Target][]string{}
	for right := range r {
		if !r.implied(right) {
			verbs[right.Target] = append(verbs[right.Target], right.Verb)
		}
	}
	rules := map[string][]Rule{}
	for _, t := range slices.SortedFunc(maps.Keys(verbs), Target.compare) {
		rule := Rule{APIGroups: []string{t.Group}, Resources: []string{t.Resource}, Verbs: slices.Sorted(slices.Values(verbs[t]))}
		if t.Name != "" {
			rule.ResourceNames = []string{t.Name}
		}
		own := rules[t.Namespace]
		if i := slices.IndexFunc(own, func(o Rule) bool {
			return o.ResourceNames != nil && o.APIGroups[0] == t.Group && o.Resources[0] == t.Resource && slices.Equal(o.Verbs, rule.Verbs)
		}); i >= 0 {
			own[i].ResourceNames = append(own[i].ResourceNames, t.Name)
		} else {
			rules[t.Namespace] = append(own, rule)
		}
	}
	return rules
}
