package values_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"emco/src/tools/emcoctl/internal/values"
	"emco/src/tools/emcoctl/internal/yamlfile"
)

const sample = `
Name: shop
Count: 3
Off: false
Version: 1.10
Blank:
Site: {City: oslo, Tags: [a, b]}
Items: [{Name: x}, {Name: y, Extra: z}]
id: lower
ID: upper
`

func load(t *testing.T, contents ...string) (values.Values, error) {
	t.Helper()
	var paths []string
	for _, content := range contents {
		path := filepath.Join(t.TempDir(), "values.yaml")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		paths = append(paths, path)
	}
	files, err := new(yamlfile.Input).Read(paths)
	require.NoError(t, err)
	return values.Load(files)
}

func render(t *testing.T, template string, contents ...string) (yamlfile.File, error) {
	t.Helper()
	data, err := load(t, contents...)
	require.NoError(t, err)
	return data.Render(yamlfile.File{Name: "in.yaml", Text: []byte(template)})
}

func TestRender(t *testing.T) {
	for template, want := range map[string]string{
		`{{.Name}} {{.site.city}} {{$.Count}} {{(.Site).City}} {{.Off}}`:          "shop oslo 3 oslo false",
		`{{.Version}} {{.id}} {{.ID}}`:                                            "1.10 lower upper",
		`{{if .Absent}}a{{else if .Absent.Deeper}}b{{else}}c{{end}}`:              "c",
		`{{range .Absent}}a{{else}}b{{end}}{{with .Absent}}c{{end}}`:              "b",
		`{{or .Absent "fallback"}} {{not .Absent}} {{eq .Absent "x"}}`:            "fallback true false",
		`{{$x := .Absent}}{{if $x}}a{{end}}{{$x = .Name}}{{$x}}`:                  "shop",
		`{{range $i, $e := .Items}}{{$i}}{{$e.Name}}{{or .Extra ""}}{{end}}`:      "0x1yz",
		`{{range .Count}}{{.}}{{end}} {{gt .Count 2}} {{len .Site.Tags}}`:         "012 true 2",
		`{{printf "%s-%02d" .Name .Count}} {{.Name | printf "%q"}}`:               `shop-03 "shop"`,
		`{{index .Site "City"}} {{index .Site.Tags 1}}`:                           "oslo b",
		`{{define "city"}}<{{.City}}>{{end}}{{template "city" .Site}}{{/* c */}}`: "<oslo>",
		"a \n{{- if true -}}\n b{{end}}":                                          "ab",
		"":                                                                        "",
	} {
		file, err := render(t, template, sample)
		require.NoError(t, err, template)
		assert.Equal(t, want, string(file.Text), template)
	}
}

func TestRenderNamesTheLineAndTheKey(t *testing.T) {
	for template, want := range map[string]string{
		`{{.Absent}}`:                       "the values files give no value for .Absent",
		`{{.Blank}}`:                        "no value for .Blank",
		`{{.Values.Name}}`:                  "no value for .Values.Name",
		`{{range .Items}}{{.Extra}}{{end}}`: "no value for .Extra",
		`{{printf "%s" .Absent}}`:           "no value for .Absent",
		`{{.Absent | print}}`:               "no value for .Absent",
		`{{index .Site "Town"}}`:            `no value for index .Site "Town"`,
		`{{.Name.First}}`:                   "cannot read .First",
		`{{.Id}}`:                           "Id could mean ID or id",
		`{{.Name | upper}}`:                 `function "upper" not defined`,
		`{{len .Count}}`:                    "error calling len",
	} {
		_, err := render(t, "# comment\n"+template, sample)
		assert.ErrorContains(t, err, "in.yaml:2:", template)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "lookup", "the rewrite stays hidden")
	}
}

func TestYAMLErrorsPointIntoTheTemplate(t *testing.T) {
	file, err := render(t, "list:\n{{- range 9}}\n- {{.}}\n{{- end}}\nname: {{.Name}}\nbad: a: b\nlast: 1\n", sample)
	require.NoError(t, err)
	_, err = file.Documents()
	assert.ErrorContains(t, err, "in.yaml:6: invalid YAML")
}

func TestLaterFilesOverrideEarlierOnes(t *testing.T) {
	file, err := render(t, "{{.Name}} {{.Site.City}} {{.Site.Tags}} {{.id}} {{.ID}}",
		sample, "name: cafe\nSite: {Tags: [c]}\nID: new\n---\nName: ignored", "")
	require.NoError(t, err)
	assert.Equal(t, "cafe oslo [c] lower new", string(file.Text))
}

func TestValuesMustBeAMapping(t *testing.T) {
	_, err := load(t, "Name=shop")
	assert.ErrorContains(t, err, "values.yaml:1: a values file must be a mapping")
}
