package tools

import (
	"encoding/pem"
	"net/url"
	"strings"

	"github.com/taskr-dev/taskr/confine"
)

// useProxy has taskr reach the hosts of some addresses through a proxy. The
// sandbox never sees that, and so not its login either.
func useProxy(l *confine.Layout, proxy string, addresses ...string) {
	if proxy != "" && !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	through, err := url.Parse(proxy)
	if err != nil || through.Host == "" {
		return
	}
	if l.Proxies == nil {
		l.Proxies = map[string]*url.URL{}
	}
	for _, address := range addresses {
		if parsed, err := url.Parse(address); err == nil {
			l.Proxies[parsed.Hostname()] = through
		}
	}
}

// onlyCertificates returns the certificates in a PEM text, without any key that lies among them.
func onlyCertificates(text []byte) string {
	var certificates strings.Builder
	for {
		var block *pem.Block
		block, text = pem.Decode(text)
		if block == nil {
			return certificates.String()
		}
		if block.Type == "CERTIFICATE" {
			certificates.Write(pem.EncodeToMemory(block))
		}
	}
}

// copyCertificates gives the sandbox the certificates in a file that a tool's settings name, and the variable that leads to them.
func (u User) copyCertificates(l *confine.Layout, variable, path string) {
	if u.Env[variable] != "" {
		return // the policy passes that on
	}
	if certificates := onlyCertificates(readOptional(path)); certificates != "" {
		name := ".taskr/" + variable + ".pem"
		l.Files[name] = certificates
		setenv(l, variable, below(l.Home, name))
	}
}

// expandHome returns a path with the user's home in place of a leading "~/".
func (u User) expandHome(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return u.inHome(rest)
	}
	return path
}

// webAddresses returns the URLs in a list with spaces between, without their logins.
func webAddresses(list string) []string {
	var addresses []string
	for word := range strings.FieldsSeq(list) {
		if parsed, err := url.Parse(word); err == nil && isWebAddress(parsed) {
			addresses = append(addresses, withoutLogin(word))
		}
	}
	return addresses
}
