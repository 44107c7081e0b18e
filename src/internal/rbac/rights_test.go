package rbac

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRulesGrantNeitherMoreNorTwice(t *testing.T) {
	r := Rights{}
	for _, name := range []string{"b", "a"} {
		r.Allow(Target{"ns", "", "secrets", name}, "get", "delete", "create")
	}
	r.Allow(Target{"ns", "", "secrets", "kept"}, "get")
	r.Allow(Target{"ns", "", "secrets", ""}, "create", "list")
	r.Allow(Target{"", "", "secrets", ""}, "list")
	rule := func(names []string, verbs ...string) Rule {
		return Rule{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: names, Verbs: verbs}
	}
	assert.Equal(t, map[string][]Rule{
		"":   {rule(nil, "list")},
		"ns": {rule(nil, "create"), rule([]string{"a", "b"}, "delete", "get"), rule([]string{"kept"}, "get")},
	}, r.rules())
}
