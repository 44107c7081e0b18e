package chartsource

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"

	"emco/src/internal/fault"
	"emco/src/internal/outbound"
)

// logins are the operator's credentials, by the host of an origin.
type logins map[string]auth.Credential

// dockerConfig is the part of Docker's config.json that needs no other program.
type dockerConfig struct {
	Auths map[string]struct {
		Auth          string `json:"auth"`
		Username      string `json:"username"`
		Password      string `json:"password"`
		IdentityToken string `json:"identitytoken"`
		RegistryToken string `json:"registrytoken"`
	} `json:"auths"`
}

// readLogins quotes nothing from the file but hosts.
func readLogins(path string) (logins, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var config dockerConfig
	if json.Unmarshal(data, &config) != nil {
		return nil, fmt.Errorf(`%s is not JSON of the form {"auths": {"HOST": {...}}}`, path)
	}
	all := logins{}
	for key, entry := range config.Auths {
		u, ok := outbound.ParseHost(key)
		if !ok {
			return nil, fmt.Errorf("%s: a key of auths is not a host", path)
		}
		login := auth.Credential{Username: entry.Username, Password: entry.Password, RefreshToken: entry.IdentityToken, AccessToken: entry.RegistryToken}
		if entry.Auth != "" {
			pair, err := base64.StdEncoding.DecodeString(entry.Auth)
			if login.Username, login.Password, ok = strings.Cut(string(pair), ":"); err != nil || !ok {
				return nil, fmt.Errorf("%s: the auth of %s is not USER:PASSWORD in base64", path, u.Host)
			}
		}
		if login != auth.EmptyCredential {
			all[outbound.OriginOf(u).Host] = login
		}
	}
	return all, nil
}

// repositoryLogin gives each request the password of its own host, and no other.
type repositoryLogin struct {
	logins logins
	next   http.RoundTripper
}

func (l repositoryLogin) RoundTrip(r *http.Request) (*http.Response, error) {
	if login := l.logins[outbound.OriginOf(r.URL).Host]; login.Password != "" {
		r = r.Clone(r.Context())
		r.SetBasicAuth(login.Username, login.Password)
	}
	return l.next.RoundTrip(r)
}

// registryLogin keeps a registry's login from the token service that the
// registry names, unless the operator has given that host the same login.
// Sending the service a login of its own would not do: the token goes to the
// registry, so any registry could get tokens that are meant for another.
type registryLogin struct {
	logins   logins
	registry outbound.Origin
	next     http.RoundTripper
}

func (l registryLogin) RoundTrip(r *http.Request) (*http.Response, error) {
	to := outbound.OriginOf(r.URL)
	if l.logins[to.Host] == l.logins[l.registry.Host] {
		return l.next.RoundTrip(r)
	}
	if r.Body != nil { // a form with an identity token
		return outbound.Refuse(r, fault.Invalid.Errorf("%s takes its tokens from %.300s, which needs the same login in the server's --chart-credentials", l.registry, to))
	}
	if r.Header.Get("Authorization") != "" {
		fault.Warn(r.Context(), "the login of %s was not sent to %.300s, which needs the same one in the server's --chart-credentials", l.registry, to)
		r = r.Clone(r.Context())
		r.Header.Del("Authorization")
	}
	return l.next.RoundTrip(r)
}
