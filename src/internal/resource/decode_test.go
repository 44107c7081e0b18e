package resource

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"emco/src/internal/fault"
)

func TestOnlyAStrictKindRefusesAnUnknownKey(t *testing.T) {
	read := func(strict bool, body string) error {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body))
		_, _, err := verbs[Plain]{Kind: Kind[Plain]{Strict: strict}}.read(&Request{Request: request})
		return err
	}
	const misspelt = `{"metadata":{"name":"a","descripton":"b"}}`
	require.NoError(t, read(false, misspelt))
	require.NoError(t, read(true, `{"metadata":{"name":"a"},"spec":null}`))
	err := read(true, misspelt)
	require.ErrorContains(t, err, "metadata.descripton")
	require.Equal(t, fault.Invalid, fault.KindOf(err))
}
