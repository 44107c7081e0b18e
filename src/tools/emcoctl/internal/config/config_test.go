package config_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"emco/src/tools/emcoctl/internal/anchor"
	"emco/src/tools/emcoctl/internal/config"
)

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func ncm(t *testing.T, sources config.Sources) []string {
	t.Helper()
	cfg, err := config.Load(sources)
	require.NoError(t, err)
	urls, err := cfg.BaseURLs(anchor.NCM)
	require.NoError(t, err)
	return urls
}

func TestTheStrongestSourceWins(t *testing.T) {
	sources := config.Sources{
		Server:    "https://flag.example/emco/v2/",
		File:      write(t, "config.yaml", "ncm: {host: file.example, port: 1}"),
		EnvServer: "env.example:2",
		Home:      filepath.Dir(write(t, ".emco.json", "{\n\t\"ncm\": {\"host\": \"home.example\", \"port\": 3}\n}")),
		Defaults:  config.DefaultPorts(),
	}
	assert.Equal(t, []string{"https://flag.example/emco"}, ncm(t, sources))
	sources.Server = ""
	assert.Equal(t, []string{"http://file.example:1"}, ncm(t, sources))
	sources.File = ""
	assert.Equal(t, []string{"http://env.example:2"}, ncm(t, sources))
	sources.EnvServer = ""
	assert.Equal(t, []string{"http://home.example:3"}, ncm(t, sources))
	sources.Home = t.TempDir()
	assert.Equal(t, []string{"http://localhost:9081", "http://localhost:9015"}, ncm(t, sources))
}

func TestAddressesInAFile(t *testing.T) {
	for content, want := range map[string]string{
		"NCM: {Host: a.example, PORT: '1', statusPort: 2}\nother: 3":           "http://a.example:1",
		"ncm: {host: '::1', port: 1}":                                          "http://[::1]:1",
		"ncm: {host: 'https://a.example/', port: 1}":                           "https://a.example:1",
		"ncm: {host: a.example, port: 1}\ningress: {host: b.example}":          "http://a.example:1",
		"ncm: {host: a.example, port: 1}\ningress: {host: b.example, port: 2}": "http://b.example:2",
	} {
		assert.Equal(t, []string{want}, ncm(t, config.Sources{File: write(t, "config.yaml", content)}), content)
	}
}

func TestABadSourceNeverFallsBackToLocalhost(t *testing.T) {
	file := func(content string) config.Sources { return config.Sources{File: write(t, "c.yaml", content)} }
	for want, sources := range map[string]config.Sources{
		"no such file":                   {File: filepath.Join(t.TempDir(), "absent.yaml")},
		"c.yaml:2: invalid YAML":         file("ncm: {}\nclm: a: b\n"),
		"c.yaml:1: expected a mapping":   file("just text"),
		`c.yaml:1: ncm: port "70000"`:    file("ncm: {host: a, port: 70000}"),
		`c.yaml:1: ncm: host "a/b"`:      file("ncm: {host: a/b, port: 1}"),
		`c.yaml:1: ncm: host "a.b:9015"`: file("ncm: {host: 'a.b:9015', port: 1}"),
		"must be YAML or JSON":           {Home: filepath.Dir(write(t, ".emco.toml", "[ncm]"))},
		"is not a URL":                   {Server: "ftp://a.example"},
		"me:xxxxx@a.example: URLs":       {EnvServer: "http://me:secret@a.example"},
	} {
		_, err := config.Load(sources)
		assert.ErrorContains(t, err, want)
	}
}
