package compat

import (
	"encoding/pem"
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"
)

func TestMavenSettings(t *testing.T) {
	const want = `<settings><proxies>` +
		`<proxy><id>http</id><protocol>http</protocol><host>127.0.0.1</host><port>81</port>` +
		`<nonProxyHosts>localhost|127.0.0.1</nonProxyHosts></proxy>` +
		`<proxy><id>https</id><protocol>https</protocol><host>127.0.0.1</host><port>81</port>` +
		`<nonProxyHosts>localhost|127.0.0.1</nonProxyHosts></proxy>` +
		"</proxies><mirrors></mirrors></settings>\n"
	got, err := MavenSettings(Proxy{Port: 81, User: "taskr"}, "<mirrors></mirrors>")
	if err != nil {
		t.Fatal(err)
	}
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestMavenSettingsEscapeTheLogin(t *testing.T) {
	const password = "a<b&c"
	text, err := MavenSettings(Proxy{Port: 81, User: "taskr", Password: password}, "")
	if err != nil {
		t.Fatal(err)
	}
	var parsed mavenSettings
	if err := xml.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	if got := parsed.Proxies.List[1]; got.Username != "taskr" || got.Password != password {
		t.Errorf("the login was read back as %+v", got)
	}
}

func TestJavaKeepsTheUsersOptions(t *testing.T) {
	env := map[string]string{"JAVA_TOOL_OPTIONS": "-Xmx1g"}
	SetJavaOptions(env, "/my home", "/tmp", Proxy{Port: 81})
	const want = `-Xmx1g -Duser.home="/my home" -Djava.io.tmpdir=/tmp ` +
		`-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=81 -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=81`
	if got := env["JAVA_TOOL_OPTIONS"]; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNodeCertificatesLeaveOutKeys(t *testing.T) {
	block := func(kind, content string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(content)}))
	}
	file := filepath.Join(t.TempDir(), "user.pem")
	if err := os.WriteFile(file, []byte(block("PRIVATE KEY", "key")+block("CERTIFICATE", "user")), 0o600); err != nil {
		t.Fatal(err)
	}
	got := UseNodeCertificates(map[string]string{nodeCertificatesVariable: file}, "/new.pem", block("CERTIFICATE", "proxy"))
	if want := block("CERTIFICATE", "proxy") + block("CERTIFICATE", "user"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestWithHome(t *testing.T) {
	const passwd = "root:x:0:0::/root:/bin/sh\nme:x:7:0:Me:/home/me:/bin/zsh\n"
	for account, want := range map[Account]string{
		{Name: "other", UID: 7, Home: "/h"}:          "root:x:0:0::/root:/bin/sh\nme:x:7:0:Me:/h:/bin/zsh\n",
		{Name: "remote", UID: 8, GID: 9, Home: "/h"}: "remote:x:8:9::/h:/bin/sh\n" + passwd,
		{UID: 7, Home: "/a:b"}:                       passwd,
	} {
		if got := WithHome(passwd, account); got != want {
			t.Errorf("%+v: got %q, want %q", account, got, want)
		}
	}
}
