package plugin_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"emco/src/internal/plugin"
	"emco/src/internal/revision"
)

func TestTheManualShowsTheExample(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/plugins.md")
	require.NoError(t, err)
	source, err := os.ReadFile("example_test.go")
	require.NoError(t, err)
	_, example, found := strings.Cut(string(source), "\n)\n\n")
	require.True(t, found)
	assert.Contains(t, string(manual), "```go\n"+example+"```")
}

func TestTheExampleLabelsSharedObjects(t *testing.T) {
	actions := plugin.Stage[plugin.Action](plugin.Registry{Team{}})
	require.Len(t, actions, 1)
	intent := plugin.Intent{Name: "edge"}
	has, err := actions[0].Has(t.Context(), intent)
	require.NoError(t, err)
	require.True(t, has)
	arguments, err := actions[0].Freeze(t.Context(), intent, nil)
	require.NoError(t, err)

	o, err := revision.ObjectOf("app", json.RawMessage(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c"}}`), revision.Treatment{})
	require.NoError(t, err)
	one, two := &revision.ClusterDraft{Objects: []*revision.Object{o}}, &revision.ClusterDraft{Objects: []*revision.Object{o}}
	require.NoError(t, actions[0].Act(t.Context(), arguments, &revision.Draft{Clusters: []*revision.ClusterDraft{one, two}}))
	assert.Equal(t, map[string]string{"team": "edge"}, one.Objects[0].Manifest.GetLabels())
	assert.Same(t, one.Objects[0], two.Objects[0])
	assert.Empty(t, o.Manifest.GetLabels())
}
