package patch

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// SideEffects returns what an API server has dropped or altered, of the fields that
// a patch left alone. The patch made wanted of base, and the server after of wanted.
func SideEffects(base, wanted, after *unstructured.Unstructured) Change {
	return between(wanted.Object, affectedFields(base.Object, wanted.Object, after.Object))
}

// Redo returns an object with the change made, where it has the values from before.
func (c Change) Redo(object *unstructured.Unstructured) *unstructured.Unstructured {
	return Change{Before: c.After, After: c.Before}.Undo(object)
}

// affected returns wanted with the side effects. It takes nil for a value that is absent.
func affected(base, wanted, after any) any {
	if base == nil { // the patch has written all of it
		return wanted
	}
	if fields, isMap := alike[map[string]any](base, wanted, after); isMap && wanted != nil && after != nil {
		return affectedFields(fields[0], fields[1], fields[2])
	}
	if items, isList := alike[[]any](base, wanted, after); isList && len(items[1]) > 0 && len(items[1]) == len(items[2]) {
		return affectedItems(items[0], items[1], items[2])
	}
	if reflect.DeepEqual(base, wanted) {
		return after
	}
	return wanted
}

func affectedFields(base, wanted, after map[string]any) map[string]any {
	fields := maps.Clone(wanted)
	for key, value := range wanted {
		if fields[key] = affected(base[key], value, after[key]); fields[key] == nil && value != nil {
			delete(fields, key)
		}
	}
	return fields
}

// affectedItems finds what an item was by its value, or by its name, or else by its place if the patch kept those.
func affectedItems(base, wanted, after []any) []any {
	items, named := slices.Clone(wanted), byName(base)
	for i, item := range wanted {
		old := named[nameOf(item)]
		if slices.ContainsFunc(base, equalTo(item)) {
			old = item
		} else if old == nil && len(base) == len(wanted) {
			old = base[i]
		}
		items[i] = affected(old, item, after[i])
	}
	return items
}
