package tools

import (
	"cmp"
	"encoding/xml"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/taskr-dev/taskr/confine"
)

const mavenCentral = "https://repo.maven.apache.org"

// mavenSettings is the part of the user's settings.xml that taskr reads.
type mavenSettings struct {
	LocalRepository string        `xml:"localRepository"`
	Mirrors         []mavenMirror `xml:"mirrors>mirror"`
	Proxies         []mavenProxy  `xml:"proxies>proxy"`
}

type mavenProxy struct {
	Active   string `xml:"active"`
	Host     string `xml:"host"`
	Port     string `xml:"port"`
	Username string `xml:"username"`
	Password string `xml:"password"`
	Except   string `xml:"nonProxyHosts"`
}

// mavenProxy returns the first active proxy, unless the repositories are excepted from it.
func (u User) mavenProxy() string {
	for _, proxy := range u.readMavenSettings().Proxies {
		if proxy.Active == "false" || slices.ContainsFunc(u.mavenAddresses(), proxy.excepts) {
			continue
		}
		address := url.URL{Scheme: "http", Host: net.JoinHostPort(proxy.Host, cmp.Or(proxy.Port, "8080"))}
		if proxy.Username != "" {
			address.User = url.UserPassword(proxy.Username, proxy.Password)
		}
		return address.String()
	}
	return ""
}

func (p mavenProxy) excepts(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && slices.ContainsFunc(strings.Split(p.Except, "|"), func(pattern string) bool {
		matches, _ := path.Match(strings.TrimSpace(pattern), parsed.Hostname()) // a malformed pattern matches nothing
		return matches
	})
}

// mavenMirrors is the element that goes into the sandbox's settings.xml.
type mavenMirrors struct {
	XMLName xml.Name      `xml:"mirrors"`
	Mirrors []mavenMirror `xml:"mirror"`
}

type mavenMirror struct {
	ID       string `xml:"id"`
	URL      string `xml:"url"`
	MirrorOf string `xml:"mirrorOf"`
}

func (u User) mavenSettingsFile() string { return u.inHome(".m2/settings.xml") }

// readMavenSettings returns as much as can be read, without logins.
func (u User) readMavenSettings() mavenSettings {
	var s mavenSettings
	_ = xml.Unmarshal(readOptional(u.mavenSettingsFile()), &s) // a fault is for Maven to report, on the host
	for i := range s.Mirrors {
		s.Mirrors[i].URL = withoutLogin(s.Mirrors[i].URL)
	}
	s.LocalRepository = strings.ReplaceAll(s.LocalRepository, "${user.home}", u.Env["HOME"])
	return s
}

func (u User) warmMaven(l *confine.Layout) {
	settings := u.readMavenSettings()
	addCache(l, confine.Cache{
		Name:      "maven",
		Source:    cmp.Or(settings.LocalRepository, u.inHome(".m2/repository")),
		Link:      ".m2/repository",
		Immutable: []string{"**/*[0-9].{jar,pom}"},
	})
	addCache(l, confine.Cache{
		Name:      "maven-wrapper",
		Source:    u.inHome(".m2/wrapper"),
		Link:      ".m2/wrapper",
		Immutable: []string{"**/*.jar"},
	})
	if text, err := xml.Marshal(mavenMirrors{Mirrors: settings.Mirrors}); err == nil {
		l.MavenSettings = string(text)
	}
}

func (u User) mavenAddresses() []string {
	var addresses []string
	for _, mirror := range u.readMavenSettings().Mirrors {
		addresses = append(addresses, mirror.URL)
	}
	if len(addresses) == 0 {
		return []string{mavenCentral}
	}
	return addresses
}

func (u User) warmGradle(l *confine.Layout) {
	gradleHome := cmp.Or(u.Env["GRADLE_USER_HOME"], u.inHome(".gradle"))
	addCache(l, confine.Cache{
		Name:      "gradle",
		Source:    below(gradleHome, "caches/modules-2"),
		Link:      ".gradle/caches/modules-2",
		Immutable: []string{"files-*/*/*/*/*"},
	})
	addCache(l, confine.Cache{
		Name:      "gradle-wrapper",
		Source:    below(gradleHome, "wrapper"),
		Link:      ".gradle/wrapper",
		Immutable: []string{"**/*.jar"},
	})
}

func (User) gradleAddresses() []string {
	return []string{mavenCentral, "https://plugins.gradle.org", "https://plugins-artifacts.gradle.org", "https://services.gradle.org"}
}
