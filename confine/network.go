package confine

import (
	"context"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/taskr-dev/taskr/confine/internal/broker"
	"github.com/taskr-dev/taskr/confine/internal/compat"
	"github.com/taskr-dev/taskr/confine/internal/proxy"
	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// A server runs in the host process and answers a sandbox until the context ends.
type server func(context.Context, net.Listener)

func localAddress(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// addNetwork sets up all that the sandbox can connect to: the granted ports of
// the host's loopback, the proxy, the endpoints and the handlers.
func (r *run) addNetwork(ctx context.Context) error {
	rules := r.sandbox.networkRules
	reachesOut := len(rules) > 0 || len(r.layout.Endpoints) > 0
	listens := len(r.command.Services) > 0 || len(r.command.Publish) > 0
	if reachesOut || listens {
		if err := r.policy.checkBroker(); err != nil {
			return err
		}
	}
	if !reachesOut {
		compat.PrepareOffline(r.env)
	}
	for _, rule := range rules {
		for _, port := range rule.LocalPorts() {
			r.allowHostPort(port)
		}
	}

	r.network = r.policy.network
	if len(r.layout.Proxies) > 0 {
		r.network.Parent = r.policy.userEnv.parentProxy(r.layout.Proxies)
	}

	// The proxy is there even with no grant, so that it can name what was wanted.
	general := proxy.Proxy{Network: r.network, Rules: rules, DialOwn: r.dialOwnListener, Refused: r.denials.addNetwork}
	if !r.spec.Namespaces {
		general.Secret = newSecret() // any program on the host can reach its port
	}
	if err := r.addProxy(ctx, general); err != nil {
		return err
	}
	if err := r.addEndpoints(ctx, general); err != nil {
		return err
	}
	return r.addHandlers(ctx)
}

// allowHostPort lets the sandbox reach one port of the host's loopback. A private
// loopback gets a listener on the same port, whose connections are forwarded.
func (r *run) allowHostPort(port int) {
	if slices.Contains(r.ports, port) {
		return
	}
	r.ports = append(r.ports, port)
	if !r.spec.Namespaces {
		return
	}
	address := net.JoinHostPort("localhost", strconv.Itoa(port))
	r.serveInside(port, func(ctx context.Context, listener net.Listener) {
		proxy.Forward(ctx, listener, func() (net.Conn, error) { return r.policy.network.Dial(ctx, "tcp", address) })
	})
}

// addProxy starts the proxy, and points the sandbox's tools at it.
func (r *run) addProxy(ctx context.Context, p proxy.Proxy) error {
	settings, err := r.serveProxy(ctx, p)
	if err != nil {
		return err
	}
	r.proxy = settings
	compat.UseProxy(r.env, settings)
	if len(p.Rules) == 0 && r.layout.MavenSettings == "" {
		return nil
	}
	maven, err := compat.MavenSettings(settings, r.layout.MavenSettings)
	if err != nil {
		return err
	}
	return r.home.writeFile(compat.MavenSettingsFile, maven)
}

// serveProxy starts a proxy, and returns how the sandbox reaches it.
func (r *run) serveProxy(ctx context.Context, p proxy.Proxy) (compat.Proxy, error) {
	port, err := r.serve(ctx, p.Serve)
	if err != nil {
		return compat.Proxy{}, fmt.Errorf("start the proxy: %w", err)
	}
	return compat.Proxy{Port: port, User: proxy.User, Password: p.Secret}, nil
}

// addEndpoints starts the layout's endpoints and defines their placeholders.
func (r *run) addEndpoints(ctx context.Context, general proxy.Proxy) error {
	var proxied []*proxy.Endpoint
	for _, e := range r.layout.Endpoints {
		endpoint := &proxy.Endpoint{
			Network:      r.network,
			Upstream:     e.Upstream,
			Header:       e.Header,
			Value:        e.Value,
			Secret:       "taskr-" + newSecret(),
			Registry:     e.Registry,
			GoPrivate:    e.GoPrivate,
			NPM:          e.NPM,
			Certificates: e.Certificates,
		}
		if !e.Registry {
			endpoint.Watcher = &r.model
		}
		if transport := e.Transport; transport != nil {
			endpoint.Headers = transport.Headers
			endpoint.ClientCertificates = transport.ClientCertificates
			if transport.Proxy != nil {
				endpoint.Network.Parent = transport.Proxy
			}
		}
		if e.Observer != nil {
			endpoint.Admit = e.Observer.Admit
			endpoint.Observe = e.Observer.Answer
		}
		r.placeholders.define(e.Name, "key", endpoint.Secret)
		if e.NPM {
			proxied = append(proxied, endpoint)
			continue
		}
		port, err := r.serve(ctx, endpoint.Serve)
		if err != nil {
			return fmt.Errorf("start the endpoint %s: %w", e.Name, err)
		}
		r.placeholders.define(e.Name, "host", localAddress(port))
	}
	if len(proxied) == 0 {
		return r.addNodeCertificates(r.layout.NodeCertificates)
	}
	return r.addRegistryProxy(ctx, general, proxied)
}

// addRegistryProxy starts a copy of the general proxy that also answers for
// registries, at their own addresses. Tools that use the general one keep
// their tunnels to those hosts, where granted.
func (r *run) addRegistryProxy(ctx context.Context, general proxy.Proxy, endpoints []*proxy.Endpoint) error {
	registries, err := proxy.NewRegistries(endpoints)
	if err != nil {
		return err
	}
	withRegistries := general
	withRegistries.Registries = registries
	settings, err := r.serveProxy(ctx, withRegistries)
	if err != nil {
		return err
	}
	compat.UseRegistryProxy(r.env, settings)
	own := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: registries.Certificate()})
	return r.addNodeCertificates(string(own) + r.layout.NodeCertificates)
}

func (r *run) addNodeCertificates(certificates string) error {
	if certificates == "" {
		return nil
	}
	file := filepath.Join(r.runDir, "certificates.pem")
	return r.home.writeFile(file, compat.UseNodeCertificates(r.env, r.home.path(file), certificates))
}

// serve gives a server a free port on the loopback that the sandbox sees.
func (r *run) serve(ctx context.Context, s server) (port int, err error) {
	if r.spec.Namespaces {
		port = r.reservePrivatePort()
		r.serveInside(port, s)
		return port, nil
	}
	listener, port, err := listenOnHost(0)
	if err != nil {
		return 0, err
	}
	r.ports = append(r.ports, port)
	go s(ctx, listener)
	return port, nil
}

// serveInside asks the runner for a listener on the private loopback.
// The server starts when that arrives.
func (r *run) serveInside(port int, s server) {
	r.spec.Listen = append(r.spec.Listen, port)
	r.servers[port] = s
}

// freePort returns a port on which confined code can listen.
func (r *run) freePort() (int, error) {
	if r.spec.Namespaces {
		return r.reservePrivatePort(), nil
	}
	listener, port, err := listenOnHost(0)
	if err != nil {
		return 0, err
	}
	return port, listener.Close()
}

func (r *run) reservePrivatePort() int {
	port := 61080 // above the ephemeral range
	for slices.Contains(r.ports, port) {
		port++
	}
	r.ports = append(r.ports, port)
	return port
}

// listenOnHost listens on the host's loopback. Port 0 asks for a free one.
func listenOnHost(port int) (listener net.Listener, chosenPort int, err error) {
	listener, err = net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return nil, 0, err
	}
	address := netip.MustParseAddrPort(listener.Addr().String())
	return listener, int(address.Port()), nil
}

// newBroker tells a broker what the spec's rules and the run's ports allow.
func (r *run) newBroker() *broker.Broker {
	config := broker.Config{
		Ports:   r.ports,
		Refused: func(target netip.AddrPort) { r.denials.addNetwork(target.String()) },
	}
	for _, rule := range r.spec.Rules {
		if rule.Access == stage.Own {
			config.SocketDirs = append(config.SocketDirs, rule.Path)
		}
		if rule.Access == stage.Own || rule.Access == stage.Write {
			config.Writable = append(config.Writable, rule.Path)
		}
	}
	return broker.New(config)
}
