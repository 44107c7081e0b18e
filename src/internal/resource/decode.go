package resource

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"emco/src/internal/fault"
	"emco/src/internal/textfile"
)

// MaxDocument is the limit on a JSON document, in bytes.
const MaxDocument = 1 << 20

// Body decodes the JSON body of a request.
func Body[T any](r *Request) (T, error) {
	data, err := readAtMost(r.Body, MaxDocument, "the body")
	if err != nil {
		return *new(T), err
	}
	return decode[T](r.Context(), data)
}

func decode[T any](ctx context.Context, data []byte) (T, error) {
	var doc T
	data, err := textfile.Decode(data)
	if err != nil {
		return doc, fault.Malformed.Errorf("the body is not text: %w", err)
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return doc, fault.Invalid.Errorf("the body is empty: send a JSON document")
	}
	if err := checkNesting(data); err != nil {
		return doc, err
	}
	err = json.Unmarshal(data, &doc)
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
		doc = *new(T)
		err = json.Unmarshal(unsetEmpties(data, reflect.TypeFor[T]()), &doc)
	}
	if err != nil {
		return doc, explainJSON(err, reflect.TypeFor[T]())
	}
	for _, path := range unknownKeys(data, reflect.TypeFor[T](), "") {
		fault.Warn(ctx, "unknown key %s was dropped", path)
	}
	return doc, nil
}

// unsetEmpties writes null for each "" that stands where t wants a number, a
// list or an object. That is how GUI middle-ends leave a field unset.
func unsetEmpties(data json.RawMessage, t reflect.Type) json.RawMessage {
	switch {
	case t.Kind() == reflect.Pointer:
		return unsetEmpties(data, t.Elem())
	case t.Kind() == reflect.String || t.Kind() == reflect.Interface || t == reflect.TypeFor[json.RawMessage]():
		return data
	case string(data) == `""`:
		return json.RawMessage("null")
	}
	var items []json.RawMessage
	var members map[string]json.RawMessage
	if t.Kind() == reflect.Slice && json.Unmarshal(data, &items) == nil {
		for i, item := range items {
			items[i] = unsetEmpties(item, t.Elem())
		}
		data, _ = json.Marshal(items) // the items are valid JSON
	} else if t.Kind() == reflect.Struct && json.Unmarshal(data, &members) == nil {
		for key, value := range members {
			if field, ok := fieldFor(t, key); ok {
				members[key] = unsetEmpties(value, field)
			}
		}
		data, _ = json.Marshal(members) // the values are valid JSON
	}
	return data
}

func explainJSON(err error, t reflect.Type) error {
	var wrongType *json.UnmarshalTypeError
	var syntax *json.SyntaxError
	switch {
	case errors.As(err, &wrongType):
		field := cmp.Or(wirePath(wrongType.Field, t), "the body")
		return fault.Malformed.Errorf("%s: must be %s, not %s", field, jsonType(wrongType.Type), wrongType.Value)
	case errors.As(err, &syntax):
		return fault.Malformed.Errorf("the body is not valid JSON at byte %d: %w", syntax.Offset, err)
	}
	return fault.Malformed.Errorf("the body cannot be read: %w", err)
}

// wirePath drops the Go names of embedded structs from the path of a field in t.
func wirePath(path string, t reflect.Type) string {
	var keys []string
	for key := range strings.SplitSeq(path, ".") {
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
			t = t.Elem()
		}
		if t.Kind() != reflect.Struct {
			break
		}
		if field, ok := fieldFor(t, key); ok {
			keys, t = append(keys, key), field
		}
	}
	return strings.Join(keys, ".")
}

func jsonType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string (put it in quotes)"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	default:
		return "a whole number"
	}
}

// unknownKeys lists the keys of data, which is known to decode into t, that t
// has no field for. Blank values lose nothing and are not listed.
func unknownKeys(data json.RawMessage, t reflect.Type, path string) (unknown []string) {
	switch t.Kind() {
	case reflect.Pointer:
		return unknownKeys(data, t.Elem(), path)
	case reflect.Slice:
		var items []json.RawMessage
		_ = json.Unmarshal(data, &items) // null has no items
		for i, item := range items {
			unknown = append(unknown, unknownKeys(item, t.Elem(), fmt.Sprintf("%s[%d]", path, i))...)
		}
	case reflect.Struct:
		var members map[string]json.RawMessage
		_ = json.Unmarshal(data, &members) // null has no members
		for _, key := range slices.Sorted(maps.Keys(members)) {
			below := strings.TrimPrefix(path+"."+key, ".")
			if field, ok := fieldFor(t, key); ok {
				unknown = append(unknown, unknownKeys(members[key], field, below)...)
			} else if !blank(members[key]) {
				unknown = append(unknown, below)
			}
		}
	default:
	}
	return unknown
}

func fieldFor(t reflect.Type, key string) (reflect.Type, bool) {
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" && strings.EqualFold(name, key) {
			return field.Type, true
		}
	}
	return nil, false
}

// blank reports whether a value is unset, or an object of unset values such as
// the {"name":""} that emcoctl sends with labels and actions.
func blank(data json.RawMessage) bool {
	unset := func(value json.RawMessage) bool {
		return slices.Contains([]string{`""`, "null", "[]", "{}"}, string(value))
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil {
		return unset(data)
	}
	for _, value := range members {
		if !unset(value) {
			return false
		}
	}
	return true
}

func readAtMost(r io.Reader, limit int64, what string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	var tooLarge *http.MaxBytesError
	if int64(len(data)) > limit || errors.As(err, &tooLarge) {
		return nil, errTooLarge(what, limit)
	}
	if err != nil {
		return nil, errUnreadable(what, err)
	}
	return data, nil
}

func errTooLarge(what string, limit int64) error {
	return fault.TooLarge.Errorf("%s is larger than the limit of %d MiB", what, limit>>20)
}
