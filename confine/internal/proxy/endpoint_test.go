package proxy

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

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
