package chart

import (
	"bytes"
	"errors"
	"net/url"

	"github.com/santhosh-tekuri/jsonschema/v6"
	helm "helm.sh/helm/v3/pkg/chart"
)

const schemaURL = "chart:///values.schema.json"

// schemaLoader gives the schema compiler the files of one chart, and no others.
type schemaLoader struct {
	chart       *helm.Chart
	dropOutside bool // whether to remove the references that it could not load
}

func (l schemaLoader) compile() (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(l) // the default one reads the server's files
	return compiler.Compile(schemaURL)
}

func (l schemaLoader) Load(address string) (any, error) {
	location, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	file := l.find(location)
	if file == nil {
		return nil, errors.New("it is not in the chart")
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(file.Data))
	if err == nil && l.dropOutside {
		l.dropReferences(document, location)
	}
	return document, err
}

func (l schemaLoader) find(location *url.URL) *helm.File {
	if location.Scheme != "chart" || location.Host != "" {
		return nil
	}
	for _, file := range l.chart.Raw {
		if "/"+file.Name == location.Path {
			return file
		}
	}
	return nil
}

// dropReferences removes each $ref that leads neither into its own document nor
// to a file of the chart.
func (l schemaLoader) dropReferences(node any, base *url.URL) {
	switch node := node.(type) {
	case map[string]any:
		for _, key := range []string{"id", "$id"} { // the first is draft 4's
			if id, ok := node[key].(string); ok {
				if moved, err := base.Parse(id); err == nil {
					base = moved
				}
			}
		}
		if ref, ok := node["$ref"].(string); ok && ref != "" && ref[0] != '#' {
			if target, err := base.Parse(ref); err != nil || l.find(target) == nil {
				delete(node, "$ref")
			}
		}
		for _, child := range node {
			l.dropReferences(child, base)
		}
	case []any:
		for _, child := range node {
			l.dropReferences(child, base)
		}
	}
}
