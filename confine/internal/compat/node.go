package compat

import (
	"encoding/pem"
	"os"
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

// UseRegistryProxy points npm, pnpm and yarn, and no other tool, at a proxy
// that answers for their registries. The file holds NodeCertificates.
func UseRegistryProxy(env map[string]string, proxy Proxy, certificatesFile string) {
	for _, name := range []string{"npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"} {
		env[name] = proxy.url()
	}
	env[nodeCertificatesVariable] = certificatesFile
}

// NodeCertificates returns, as PEM, the proxy's certificate followed by those
// that userEnv already gives Node, since Node takes only one file. A private
// key that lies among the user's certificates is left out.
func NodeCertificates(userEnv map[string]string, proxyDER []byte) string {
	const certificate = "CERTIFICATE"
	bundle := pem.EncodeToMemory(&pem.Block{Type: certificate, Bytes: proxyDER})
	rest, err := os.ReadFile(userEnv[nodeCertificatesVariable])
	if err != nil {
		return string(bundle) // Node too does without a file that it cannot read
	}
	for {
		var block *pem.Block
		block, rest = pem.Decode(rest)
		if block == nil {
			return string(bundle)
		}
		if block.Type == certificate {
			bundle = append(bundle, pem.EncodeToMemory(block)...)
		}
	}
}
