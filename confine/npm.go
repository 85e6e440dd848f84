package confine

import (
	"context"
	"encoding/pem"
	"os"

	"github.com/taskr-dev/taskr/confine/internal/proxy"
)

// addNPM gives npm, pnpm and yarn a second proxy, which answers for their
// registries. Other tools keep their tunnels to those hosts, where granted.
func (r *run) addNPM(ctx context.Context, gate proxy.Proxy, endpoints []*proxy.Endpoint) (err error) {
	var certificate []byte
	if gate.Registries, certificate, err = proxy.NewRegistries(endpoints); err != nil {
		return err
	}
	port, err := r.serve(ctx, gate.Serve)
	if err != nil {
		return err
	}
	for _, name := range []string{"npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"} {
		r.env[name] = proxyAddress(port, gate.Secret)
	}
	// Node takes one file, so the user's certificates go into it too, without a key that lies among them.
	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	own, _ := os.ReadFile(r.policy.env["NODE_EXTRA_CA_CERTS"])
	for block, rest := pem.Decode(own); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			bundle = append(bundle, pem.EncodeToMemory(block)...)
		}
	}
	name := r.ownDir + "/certificates.pem"
	r.env["NODE_EXTRA_CA_CERTS"] = r.layout.Home + "/" + name
	return r.writeHome(name, string(bundle))
}
