package compat

import (
	"bytes"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
)

// nodeCertificatesVariable names one file of certificates that Node trusts beside its own.
const nodeCertificatesVariable = "NODE_EXTRA_CA_CERTS"

func useProxyInNode(env map[string]string, proxy Proxy) {
	env["NODE_USE_ENV_PROXY"] = "1"
	env["YARN_HTTP_PROXY"] = proxy.url()
	env["YARN_HTTPS_PROXY"] = proxy.url()
}

// PrepareOffline is for a sandbox that may reach nothing. With no queue of
// requests, npm reports the first refusal at once.
func PrepareOffline(env map[string]string) {
	env["npm_config_maxsockets"] = "100000"
}

// NodeMayWarnOfProxy reports whether the Node at a resolved path may call
// NODE_USE_ENV_PROXY experimental, as only Node 22 does. A shim may start any version.
func NodeMayWarnOfProxy(node string) bool {
	header, err := os.ReadFile(filepath.Join(node, "../../include/node/node_version.h"))
	return err != nil || bytes.Contains(header, []byte("#define NODE_MAJOR_VERSION 22"))
}

// QuietNodeScript drops that one warning. The option --disable-warning would stop older versions.
const QuietNodeScript = `// Written by taskr, whose NODE_USE_ENV_PROXY causes this warning.
for (const print of process.listeners("warning")) {
  process.off("warning", print);
  process.on("warning", (warning) => warning.code === "UNDICI-EHPA" || print(warning));
}
`

// QuietNodeFile is the place for QuietNodeScript, below the home directory.
const QuietNodeFile = ".taskr/quiet-proxy.cjs"

// PreloadInNode has every Node process load a file first.
func PreloadInNode(env map[string]string, file string) {
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(file)
	appendOptions(env, "NODE_OPTIONS", `--require "`+quoted+`"`)
}

// UseRegistryProxy points npm, pnpm and yarn, and no other tool, at a proxy that answers for their registries.
func UseRegistryProxy(env map[string]string, proxy Proxy) {
	for _, name := range []string{"npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"} {
		env[name] = proxy.url()
	}
}

// UseNodeCertificates names a file for Node's further certificates, and returns its
// content: the given PEM, followed by what env gave Node so far, since Node takes only
// one file. A private key that lies among the user's certificates is left out.
func UseNodeCertificates(env map[string]string, file, certificates string) string {
	rest, _ := os.ReadFile(env[nodeCertificatesVariable]) // Node too does without a file that it cannot read
	env[nodeCertificatesVariable] = file
	for {
		var block *pem.Block
		block, rest = pem.Decode(rest)
		if block == nil {
			return certificates
		}
		if block.Type == "CERTIFICATE" {
			certificates += string(pem.EncodeToMemory(block))
		}
	}
}
