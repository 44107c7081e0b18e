package openapi

import (
	"encoding"
	"encoding/json"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"emco/src/internal/dialect"
)

// Shape is the Go type of a JSON body.
type Shape struct {
	Type reflect.Type
	// Spelling is set for a body that is spelled the same in every dialect's document.
	Spelling dialect.Spelling
}

// ShapeOf returns the shape of T.
func ShapeOf[T any]() Shape { return Shape{Type: reflect.TypeFor[T]()} }

// Schemas derives the schemas of one document. A named struct becomes a component.
type Schemas struct {
	// Components are the schemas that have been referred to, by name.
	Components map[string]*Schema

	spelling dialect.Spelling
	names    map[spelled]string
}

type spelled struct {
	reflect.Type
	variant string
}

// NewSchemas returns an empty set for a dialect.
func NewSchemas(spelling dialect.Spelling) *Schemas {
	return &Schemas{Components: map[string]*Schema{}, spelling: spelling, names: map[spelled]string{}}
}

// Of returns the schema of a value that has any of the shapes.
func (s *Schemas) Of(shapes ...Shape) *Schema {
	var all []*Schema
	for _, shape := range shapes {
		all = append(all, s.schema(shape))
	}
	if len(all) == 1 {
		return all[0]
	}
	return &Schema{AnyOf: all}
}

// Name gives an instance of a generic struct, or an anonymous one, a component.
// The first name of a type stays.
func (s *Schemas) Name(t reflect.Type, name string) {
	if t.Kind() == reflect.Struct && !named(t) {
		s.component(Shape{Type: t}, name)
	}
}

func named(t reflect.Type) bool { return t.Name() != "" && !strings.Contains(t.Name(), "[") }

func (s *Schemas) schema(shape Shape) *Schema {
	t := shape.Type
	switch {
	case t.Kind() == reflect.Pointer:
		return s.schema(Shape{t.Elem(), shape.Spelling})
	case t == reflect.TypeFor[time.Time]():
		return &Schema{Type: "string", Format: "date-time"}
	case t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Kind() == reflect.Interface:
		return &Schema{Nullable: true}
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return &Schema{Type: "string"}
	case t == reflect.TypeFor[[]byte]():
		return &Schema{Type: "string", Format: "byte"}
	}
	switch t.Kind() {
	case reflect.String:
		return &Schema{Type: "string"}
	case reflect.Bool:
		return &Schema{Type: "boolean"}
	case reflect.Float32, reflect.Float64:
		return &Schema{Type: "number"}
	case reflect.Slice, reflect.Array:
		return &Schema{Type: "array", Items: s.schema(Shape{t.Elem(), shape.Spelling})}
	case reflect.Map:
		return &Schema{Type: "object", Values: s.schema(Shape{t.Elem(), shape.Spelling})}
	case reflect.Struct:
		if named(t) || s.names[shape.key()] != "" {
			return s.component(shape, path.Base(t.PkgPath())+" "+t.Name())
		}
		return s.object(shape)
	default:
		return &Schema{Type: "integer"}
	}
}

func (shape Shape) key() spelled {
	if len(shape.Spelling) == 0 {
		return spelled{Type: shape.Type}
	}
	return spelled{shape.Type, shape.Spelling[0]}
}

func (s *Schemas) component(shape Shape, words string) *Schema {
	key := shape.key()
	if s.names[key] == "" {
		base := Identifier(words + " " + key.variant)
		name := base
		for n := 2; s.Components[name] != nil; n++ {
			name = base + strconv.Itoa(n)
		}
		// The name comes first, as a type may contain itself.
		schema := new(Schema)
		s.names[key], s.Components[name] = name, schema
		*schema = *s.object(shape)
	}
	return &Schema{Ref: "#/components/schemas/" + s.names[key]}
}

func (s *Schemas) object(shape Shape) *Schema {
	spelling := shape.Spelling
	if spelling == nil {
		spelling = s.spelling
	}
	object := &Schema{Type: "object", Properties: map[string]*Schema{}}
	for _, field := range reflect.VisibleFields(shape.Type) {
		name, options := spelling.Tag(field)
		if field.Anonymous || !field.IsExported() || name == "-" {
			continue
		}
		schema := s.schema(Shape{field.Type, shape.Spelling})
		if kind := field.Type.Kind(); !slices.Contains(options, "omitempty") && !slices.Contains(options, "omitzero") && (kind == reflect.Slice || kind == reflect.Map || kind == reflect.Pointer) {
			if schema.Ref != "" { // a reference can have no other keys
				schema = &Schema{AllOf: []*Schema{schema}}
			}
			schema.Nullable = true
		}
		object.Properties[name] = schema
	}
	return object
}

// Identifier joins words in camel case: "app-intent list" gives AppIntentList.
func Identifier(words string) string {
	var joined strings.Builder
	for word := range strings.FieldsFuncSeq(words, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		joined.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return joined.String()
}
