package tools

import (
	"net/url"
	"os"
	"testing"

	"github.com/taskr-dev/taskr/task/internal/settings"
)

func TestNPMTakesProxy(t *testing.T) {
	for _, c := range []struct {
		host, npmrc string
		want        bool
	}{
		{"npm.example.test", "", true},
		{"notlocalhost:4873", "", true},
		{"localhost:4873", "", false},
		{"npm.localhost", "", false},
		{"127.0.0.1:4873", "", false},
		{"[::1]:4873", "", false},
		{"npm.example.test", "cafile = certs/ca.pem\r\n", false},
		{"npm.example.test", "; cafile = certs/ca.pem\n", true},
	} {
		checkout := t.TempDir()
		if err := os.WriteFile(checkout+"/.npmrc", []byte(c.npmrc), 0o600); err != nil {
			t.Fatal(err)
		}
		u := User{}.In(checkout)
		if got := u.npmTakesProxy(&url.URL{Host: c.host}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestTokenGoesOnlyToItsHost(t *testing.T) {
	home := t.TempDir()
	npmrc := "//npm.example.test/:_authToken=host\n//npm.example.test/team/:_auth=team\n" +
		"//npm.example.test/feed/:username=u\n//npm.example.test/feed/:_password=cA==\n//bare.example.test:_authToken=bare\n"
	if err := os.WriteFile(home+"/.npmrc", []byte(npmrc), 0o600); err != nil {
		t.Fatal(err)
	}
	u := User{Env: map[string]string{"HOME": home}}
	for address, want := range map[string]string{
		"https://npm.example.test":                  "Bearer host",
		"https://npm.example.test/other/":           "Bearer host",
		"https://npm.example.test/team/npm/":        "Basic team",
		"https://npm.example.test/feed/":            "Basic dTpw",
		"https://bare.example.test/":                "Bearer bare",
		"https://npm.example.test:8443/":            "",
		"https://other.test/../npm.example.test/":   "",
		"https://other.test?/../npm.example.test/":  "",
		"https://other.test#/../npm.example.test/":  "",
		"https://npm.example.test@other.test/team/": "",
	} {
		got, err := u.Credential(settings.Registry{Kind: "npm", URL: address})
		if got.authorization != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q, %v", address, got.authorization, err)
		}
	}
}
