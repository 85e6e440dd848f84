package tools

import (
	"os"
	"path/filepath"
	"testing"
)

func TestMavenProxy(t *testing.T) {
	const login = "<username>me</username><password>a@b</password>"
	for proxies, want := range map[string]string{
		"": "",
		"<proxy><host>a.test</host><port>3128</port>" + login + "</proxy>":                           "http://me:a%40b@a.test:3128",
		"<proxy><active>false</active><host>a.test</host></proxy><proxy><host>b.test</host></proxy>": "http://b.test:8080",
		"<proxy><host>a.test</host><nonProxyHosts>localhost|*.apache.org</nonProxyHosts></proxy>":    "",
	} {
		u := User{Env: map[string]string{"HOME": t.TempDir()}}
		if err := os.Mkdir(filepath.Dir(u.mavenSettingsFile()), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(u.mavenSettingsFile(), []byte("<settings><proxies>"+proxies+"</proxies></settings>"), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := u.mavenProxy(); got != want {
			t.Errorf("%s: got %q, want %q", proxies, got, want)
		}
	}
}
