package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writeFolder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

func TestFoldersAndStandardInput(t *testing.T) {
	dir := writeFolder(t, map[string]string{
		"2.YML": doc("projects", "b"), "1.yaml": doc("projects", "{{.First}}"), "values.yaml": "First: a",
		"._1.yaml": "\x00\x05", "notes.txt": "{", "chart.yaml/Chart.yaml": "{",
	})
	s := newServer(t)
	env := environment{server: s.URL, stdin: strings.NewReader("\uFEFF" + doc("projects", "c"))}
	r := emcoctl(t, env, "get", "-f", dir, "-f", "-", "-v", filepath.Join(dir, "values.yaml"))
	assert.Zero(t, r.code, r.stdout)
	assert.Equal(t, []string{"GET projects/a", "GET projects/b", "GET projects/c"}, s.seen())

	for want, args := range map[string][]string{
		"read only once":       {"-f", "-", "-v", "-"},
		"has no .yaml or .yml": {"-f", t.TempDir()},
		"<stdin>:1: the doc":   {"-f", "-"},
	} {
		env.stdin = strings.NewReader("a: b")
		r := emcoctl(t, env, append([]string{"apply"}, args...)...)
		assert.NotZero(t, r.code)
		assert.Contains(t, r.stdout+r.stderr, want)
	}
	assert.Len(t, s.seen(), 3)
}

func TestUploadsAreSoughtInTheWorkingDirectoryFirst(t *testing.T) {
	const clusters = "cluster-providers/acme/clusters"
	dir := writeFolder(t, map[string]string{
		"in.yaml":            doc(clusters, "a") + "file: testdata/chart.txt\n" + doc(clusters, "b") + `file: sub\only`,
		"testdata/chart.txt": "shadowed", "sub/only": "beside",
	})
	s := newServer(t)
	assert.Zero(t, s.emcoctl(t, "apply", "-f", dir, "-v", "testdata/values.yaml").code)
	assert.Regexp(t, `(?s): chart bytes\n.*: beside\n`, s.transcript())

	r := s.emcoctl(t, "apply", "-f", writeFile(t, "in.yaml", doc(clusters, "a")+"file: testdata"))
	assert.Contains(t, r.stdout+r.stderr, "in.yaml:4: testdata is a folder")
}
