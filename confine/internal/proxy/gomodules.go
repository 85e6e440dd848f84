package proxy

import (
	"encoding/hex"
	"net/http"
	"strings"

	"golang.org/x/mod/module"
)

// goFallbackPrefix begins the paths that serveGoFallback answers. No module's path begins so.
const goFallbackPrefix = "/-/"

// GoFallbackPath returns the path below an endpoint that stands for another module proxy.
func GoFallbackPath(proxyURL string) string {
	return goFallbackPrefix + hex.EncodeToString([]byte(proxyURL))
}

// serveGoFallback sends the go command on to the proxy that the path stands for,
// unless it asks for a private module. Go itself can only keep a module from
// every proxy or from none, and so would tell a public one the name of each
// private module that the registry lacks.
func (e *Endpoint) serveGoFallback(w http.ResponseWriter, r *http.Request) {
	encodedProxy, request, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, goFallbackPrefix), "/")
	escapedModule, _, _ := strings.Cut(request, "/@")
	proxyURL, proxyErr := hex.DecodeString(encodedProxy)
	name, moduleErr := module.UnescapePath(escapedModule)
	isChecksumRequest := strings.HasPrefix(request, "sumdb/")
	isPublicModule := moduleErr == nil && !module.MatchPrefixPatterns(e.GoPrivate, name)
	mayAsk := isChecksumRequest || isPublicModule
	if proxyErr != nil || !mayAsk {
		http.Error(w, "taskr: a module that matches GOPRIVATE is asked only of the private registry", http.StatusNotFound)
		return
	}
	http.Redirect(w, r, strings.TrimSuffix(string(proxyURL), "/")+"/"+request, http.StatusTemporaryRedirect)
}
