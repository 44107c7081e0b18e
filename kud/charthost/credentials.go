package charthost

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Credentials writes a Docker-style config file with the login for each host, and returns its path.
func Credentials(t testing.TB, hosts ...*Host) string {
	t.Helper()
	entries := make([]string, len(hosts))
	for i, h := range hosts {
		entries[i] = fmt.Sprintf(`%q:{"auth":%q}`, h.Address, base64.StdEncoding.EncodeToString([]byte(User+":"+Password)))
	}
	path := filepath.Join(t.TempDir(), "config.json")
	require.NoError(t, os.WriteFile(path, []byte(`{"auths":{`+strings.Join(entries, ",")+`}}`), 0o600))
	return path
}
