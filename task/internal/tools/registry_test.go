package tools

import (
	"net/url"
	"os"
	"testing"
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
		u := User{Checkout: t.TempDir()}
		if err := os.WriteFile(u.Checkout+"/.npmrc", []byte(c.npmrc), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := u.npmTakesProxy(&url.URL{Host: c.host}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
