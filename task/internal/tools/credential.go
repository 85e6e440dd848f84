package tools

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/taskr-dev/taskr/task/internal/settings"
)

// Credential is what taskr sends to a private registry.
type Credential struct {
	// Source names the variables and the file that it comes from. It is part of
	// what the user trusts, so its form may not change.
	Source string
	// FromCheckout says that the checkout's .npmrc chose it. That file is not the
	// user's own word, so the credential may be sent only with their trust.
	FromCheckout bool

	authorization string // the header's value
}

// Credential finds a registry's credential: in the variable that its settings
// name, or else in the user's own files, or else by the checkout's .npmrc.
func (u User) Credential(r settings.Registry) (Credential, error) {
	upstream, err := parseRegistryURL(r.URL)
	if err != nil {
		return Credential{}, err
	}
	var found Credential
	switch {
	case r.TokenEnv != "" && u.Env[r.TokenEnv] == "":
		return Credential{}, fmt.Errorf("the variable %s is not set", r.TokenEnv)
	case r.TokenEnv != "":
		found = Credential{Source: "$" + r.TokenEnv, authorization: "Bearer " + u.Env[r.TokenEnv]}
	case r.Kind == "npm":
		found = u.npmCredential(upstream)
	case r.Kind == "go":
		login := cmp.Or(u.netrcAuthorization(upstream.Host), u.netrcAuthorization(upstream.Hostname()))
		found = Credential{Source: u.netrc(), authorization: login}
	}
	if found.authorization == "" {
		return Credential{}, errors.New("neither ~/.npmrc nor ~/.netrc has a token for it, and token_env is not given")
	}
	return found, nil
}

func (u User) hasNPMCredential(address string) bool {
	_, err := u.Credential(settings.Registry{Kind: "npm", URL: address})
	return err == nil
}

func (u User) npmCredential(registry *url.URL) Credential {
	for _, file := range []string{u.usersNpmrc(), u.pnpmrc()} {
		if found, ok := u.credentialIn(readAssignments(file), file, registry); ok {
			return found
		}
	}
	found, ok := u.credentialIn(u.checkoutNpmrc.config, u.checkoutNpmrc.name, registry)
	found.FromCheckout = ok
	return found
}

// credentialIn returns what one npmrc would have npm send to a registry. A setting
// such as //host/path/:_authToken applies to all below that path, and the longest wins.
func (u User) credentialIn(config npmConfig, file string, registry *url.URL) (Credential, bool) {
	// The path is cleaned apart from the host, or a ".." in it would pick another host's token.
	place := registry.Host + strings.TrimSuffix(path.Clean("/"+registry.EscapedPath()), "/")
	for ; place != "."; place = path.Dir(place) {
		for _, prefix := range []string{"//" + place + "/:", "//" + place + ":"} {
			authorization, variables := u.authorizationAt(config, prefix)
			if authorization == "" {
				continue
			}
			source := file
			if len(variables) > 0 {
				source = strings.Join(variables, " and ") + ", named in " + file
			}
			return Credential{Source: source, authorization: authorization}, true
		}
	}
	return Credential{}, false
}

// authorizationAt returns the header that the settings with one prefix make, or "", and the variables that it draws on.
func (u User) authorizationAt(config npmConfig, prefix string) (authorization string, variables []string) {
	if token, variables := u.expandVariables(config[prefix+"_authToken"]); token != "" {
		return "Bearer " + token, variables
	}
	if login, variables := u.expandVariables(config[prefix+"_auth"]); login != "" {
		return "Basic " + login, variables
	}
	name, inName := u.expandVariables(config[prefix+"username"])
	encoded, inPassword := u.expandVariables(config[prefix+"_password"])
	password, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if name == "" || len(password) == 0 || err != nil {
		return "", nil
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+string(password))), append(inName, inPassword...)
}

// expandVariables also returns the variables that the text names, each with its "$".
func (u User) expandVariables(text string) (expanded string, variables []string) {
	expanded = os.Expand(text, func(name string) string {
		variables = append(variables, "$"+name)
		return u.Env[name]
	})
	return expanded, variables
}
