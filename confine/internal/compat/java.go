package compat

import (
	"encoding/xml"
	"fmt"
	"strings"
)

// SetJavaOptions tells every JVM its home, its temporary directory and the proxy,
// since it reads none of the usual variables. Each JVM repeats them on stderr.
func SetJavaOptions(env map[string]string, home, temp string, proxy Proxy) {
	appendOptions(env, "JAVA_TOOL_OPTIONS", fmt.Sprintf(`-Duser.home="%s" -Djava.io.tmpdir=%s`, home, temp))
	for _, property := range proxyProperties(proxy) {
		appendOptions(env, "JAVA_TOOL_OPTIONS", "-D"+property)
	}
}

func proxyProperties(proxy Proxy) []string {
	var properties []string
	for _, scheme := range proxiedSchemes {
		properties = append(properties, scheme+".proxyHost="+loopback, fmt.Sprintf("%s.proxyPort=%d", scheme, proxy.Port))
	}
	return properties
}

// UseProxyInJavaTools sets the variables that the start scripts of Gradle and sbt read. No JVM prints those.
func UseProxyInJavaTools(env map[string]string, proxy Proxy) {
	for _, property := range proxyProperties(proxy) {
		appendOptions(env, "GRADLE_OPTS", "-D"+property)
		appendOptions(env, "SBT_OPTS", "-D"+property)
	}
	if !proxy.needsLogin() {
		return
	}
	for _, scheme := range proxiedSchemes {
		appendOptions(env, "GRADLE_OPTS",
			fmt.Sprintf("-D%s.proxyUser=%s", scheme, proxy.User),
			fmt.Sprintf("-D%s.proxyPassword=%s", scheme, proxy.Password),
			"-Djdk.http.auth.tunneling.disabledSchemes=", // allows Basic logins for CONNECT
		)
	}
}

// JavaNetworkFiles are where a JDK keeps its default proxy: since Java 9, and in Java 8.
var JavaNetworkFiles = []string{"conf/net.properties", "lib/net.properties", "jre/lib/net.properties"}

// WithJavaProxy adds a proxy to the text of one of the JavaNetworkFiles.
func WithJavaProxy(text string, proxy Proxy) string {
	return text + "\n" + strings.Join(proxyProperties(proxy), "\n") + "\n"
}

// appendOptions adds to a variable that holds options separated by spaces.
func appendOptions(env map[string]string, name string, options ...string) {
	all := append([]string{env[name]}, options...)
	env[name] = strings.TrimSpace(strings.Join(all, " "))
}

// MavenSettingsFile is where Maven looks for its settings, below the home directory.
const MavenSettingsFile = ".m2/settings.xml"

type mavenSettings struct {
	XMLName xml.Name `xml:"settings"`
	// With the tag "proxies>proxy", encoding/xml would put Further inside <proxies>.
	Proxies struct {
		List []mavenProxy `xml:"proxy"`
	} `xml:"proxies"`
	Further string `xml:",innerxml"`
}

type mavenProxy struct {
	ID            string `xml:"id"`
	Protocol      string `xml:"protocol"`
	Host          string `xml:"host"`
	Port          int    `xml:"port"`
	Username      string `xml:"username,omitempty"`
	Password      string `xml:"password,omitempty"`
	NonProxyHosts string `xml:"nonProxyHosts"`
}

// MavenSettings returns a settings.xml that points Maven at a proxy.
// The elements in furtherXML are included as they are.
func MavenSettings(proxy Proxy, furtherXML string) (string, error) {
	settings := mavenSettings{Further: furtherXML}
	for _, scheme := range proxiedSchemes {
		entry := mavenProxy{
			ID:            scheme,
			Protocol:      scheme,
			Host:          loopback,
			Port:          proxy.Port,
			NonProxyHosts: "localhost|127.0.0.1",
		}
		if proxy.needsLogin() {
			entry.Username = proxy.User
			entry.Password = proxy.Password
		}
		settings.Proxies.List = append(settings.Proxies.List, entry)
	}
	text, err := xml.Marshal(settings)
	if err != nil {
		return "", fmt.Errorf("encode Maven's settings: %w", err)
	}
	return string(text) + "\n", nil
}
