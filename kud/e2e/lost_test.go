package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"emco/kud/e2e/harness"
)

func TestAHangingClusterDelaysNoOtherAndSkipsWhatItMissed(t *testing.T) {
	t.Parallel()
	g := worldOn(t, programs.ServeFor(t)).group("v1")
	line := g.two.line()
	asks := "# {{ .Capabilities.KubeVersion.Version }}\n"
	g.chart("app", asks+configMap("a", "1"), configMap("first", "1"))
	g.place("app", g.one, g.two)
	g.finish("instantiate")

	writes := g.two.written(func() {
		line.toggle()
		g.chart("app", asks+configMap("a", "2"), configMap("second", "1"))
		g.act("update").Is(202)
		g.one.has("$-a", "2")
		g.chart("app", asks+configMap("a", "3"))
		g.act("update").Is(202)
		g.one.has("$-a", "3")
		g.reaches("Instantiating", "cluster local+cluster2", "does not answer")
		line.toggle()
		g.reaches("Instantiated")
	})
	g.two.has("$-a", "3")
	assert.Equal(t, []string{"patch configmaps $-a", "delete configmaps $-first"}, writes)
}

func TestAClusterThatIsGoneCanBeAbandoned(t *testing.T) {
	t.Parallel()
	w := worldOn(t, programs.ServeFor(t))
	line := w.two.line()
	w.networks(w.one, w.two)
	running, ending := w.group("v1"), w.group("v2")
	running.chart("fw", deployment("fw"))
	running.place("fw", w.one, w.two)
	running.attach("fw", "Deployment", "fw", "10.1.0.5")
	running.finish("instantiate")
	ending.chart("app", configMap("a", "1"))
	ending.place("app", w.one, w.two)
	ending.finish("instantiate")
	w.do(post, w.two.path()+"/abandon", "").Is(409, "answers", "force=true")
	w.server.Upload(t, put, "/cluster-providers/local/clusters/locked", doc("locked", ""), w.two.powerless()).Is(201)
	w.do(post, "/cluster-providers/local/clusters/locked/abandon", "").Is(409, "answers")

	line.toggle()
	ending.act("terminate").Is(202)
	ending.reaches("Terminating", "does not answer")
	abandon := func(query string) map[string][]string {
		left := map[string][]string{}
		for _, remains := range harness.Decode[struct {
			Left []struct {
				Owner   string
				Objects []struct{ Kind, Name string }
			}
		}](w.do(post, w.two.path()+"/abandon"+query, "").Is(200)).Left {
			for _, o := range remains.Objects {
				left[remains.Owner] = append(left[remains.Owner], o.Kind+" "+o.Name)
			}
		}
		return left
	}
	left := abandon("?dryRun=true")
	require.Len(t, left, 3)
	assert.Equal(t, []string{w.own("Deployment $-fw")}, left[running.path])
	assert.Equal(t, []string{w.own("ConfigMap $-a")}, left[ending.path])
	assert.Contains(t, left[w.two.path()], w.own("Network $-a"))
	printed, err := programs.Emcoctl(t, w.server, "", "abandon", w.two.path(), "--dry-run")
	require.NoError(t, err, printed)
	assert.Regexp(t, w.own(`Deployment +default/$-fw +`)+running.path, printed)
	ending.reaches("Terminating")

	assert.Empty(t, w.two.written(func() {
		assert.Equal(t, left, abandon(""))
		assert.Equal(t, left, abandon(""), "a caller who has lost the reply can ask again")
		assert.Equal(t, map[string]int{"Deleted": 1, "Kept": 1}, ending.reaches("Terminated").Counts)
		assert.Equal(t, map[string]int{"Applied": 1, "Kept": 1}, running.reaches("Instantiated").Counts)
		line.toggle()

		w.do(post, w.two.path()+"/terminate", "").Is(204)
		w.await(w.two.path(), "Terminated")
		w.do(del, w.two.path()+"/networks/"+w.own("$-a"), "").Is(204)
		w.do(del, w.two.path()+"/networks/"+w.own("$-b"), "").Is(204)
		w.do(del, w.cloud()+"/cluster-references/"+w.two.Name, "").Is(204)
		w.do(del, w.two.path(), "").Is(204)
		running.place("fw", w.one)
		running.finish("update")
		running.finish("terminate")
	}))
	assert.NotNil(t, w.two.object(deployments, "$-fw"))
}
