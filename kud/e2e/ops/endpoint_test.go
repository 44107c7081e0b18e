package ops

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"emco/kud/process"
)

// endpoint is a server that runs with the command line of a container.
type endpoint struct {
	url    string
	client *http.Client
}

func endpointAt(url string, config *tls.Config) endpoint {
	return endpoint{url, &http.Client{Transport: &http.Transport{TLSClientConfig: config}}}
}

// start runs emco with each of the swaps, old and new, made in its arguments.
func (e endpoint) start(t *testing.T, args, swaps []string, readyPath string) {
	command := process.Command{Path: filepath.Join(programs.Dir, "emco")}
	for _, arg := range args {
		command.Args = append(command.Args, strings.NewReplacer(swaps...).Replace(arg))
	}
	launch(t, command, func(context.Context) error {
		code, body, err := e.try("GET", readyPath, "")
		if err == nil && code != http.StatusOK {
			return errors.New(body)
		}
		return err
	})
}

func (e endpoint) try(method, path, token string) (code int, body string, err error) {
	request, err := http.NewRequest(method, e.url+path, nil)
	if err != nil {
		return 0, "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := e.client.Do(request)
	if err != nil {
		return 0, "", err
	}
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), errors.Join(err, response.Body.Close())
}

func (e endpoint) call(t require.TestingT, method, path, token string) (code int, body string) {
	code, body, err := e.try(method, path, token)
	require.NoError(t, err)
	return code, body
}

func (e endpoint) requireGuardedAPI(t *testing.T) {
	for token, want := range map[string]int{"": 401, adminToken: 200} {
		code, body := e.call(t, "GET", "/v2/projects", token)
		require.Equal(t, want, code, body)
	}
}
