package proxy

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestEndpointShowsItsClientCertificate(t *testing.T) {
	origin := httptest.NewUnstartedServer(http.HandlerFunc(sayReached))
	origin.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	origin.Config.ErrorLog = silentLog()
	origin.StartTLS()
	t.Cleanup(origin.Close)
	fake := &fakeNetwork{serverAddress: origin.Listener.Addr().String()}
	for want, certificates := range map[string][]tls.Certificate{"reached": origin.TLS.Certificates, "502 Bad Gateway": nil} {
		endpoint := &Endpoint{
			Network:            fake.network(),
			Upstream:           &url.URL{Scheme: "https", Host: fake.serverAddress},
			Secret:             "fake",
			Certificates:       string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: origin.Certificate().Raw})),
			ClientCertificates: certificates,
		}
		expectAnswer(t, startServing(t, endpoint.Serve), rawRequest("GET", "/fake/m"), want)
	}
}

func TestEndpointPutsTheKeyWhereTheClientPutItsStandIn(t *testing.T) {
	received := make(chan string, 1)
	fake := &fakeNetwork{serverAddress: startOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		h := r.Header
		received <- fmt.Sprintf("%s|%s|%s|%s", h.Get("Authorization"), h.Get("Api-Key"), h.Get("X-Team"), r.URL.RawQuery)
		http.Error(w, "refused "+h.Get("X-Team"), http.StatusBadRequest)
	})}
	for _, c := range []struct{ key, sent, want string }{
		{"real", "Authorization: Bearer fake", "Bearer real||team-secret|a=1&version=2"},
		{"real", "Api-Key: fake", "|real|team-secret|a=1&version=2"},
		{"", "Authorization: Bearer fake", "||team-secret|a=1&version=2"},
	} {
		endpoint := &Endpoint{
			Network:  fake.network(),
			Upstream: &url.URL{Scheme: "http", Host: "up.test", RawQuery: "version=2"},
			Value:    c.key,
			Secret:   "fake",
			Headers:  http.Header{"X-Team": {"team-secret"}},
		}
		answer := exchange(t, startServing(t, endpoint.Serve), rawRequest("GET", "/m?a=1", c.sent))
		if !strings.HasSuffix(answer, "refused fake\n") {
			t.Fatalf("%q was answered with %q", c.sent, answer)
		}
		if got := <-received; got != c.want {
			t.Errorf("%q arrived as %q, want %q", c.sent, got, c.want)
		}
	}
}
