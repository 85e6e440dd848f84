package confine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"

	"github.com/taskr-dev/taskr/confine/internal/broker"
	"github.com/taskr-dev/taskr/confine/internal/proxy"
	"github.com/taskr-dev/taskr/confine/internal/stage"
)

type server func(context.Context, net.Listener)

func localAddress(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func (r *run) addNetwork(ctx context.Context) error {
	r.servers = map[int]server{}
	if len(r.rules)+len(r.layout.Endpoints)+len(r.Services)+len(r.Publish) > 0 {
		if err := r.policy.checkBroker(); err != nil {
			return err
		}
	}
	for _, rule := range r.rules {
		for _, port := range rule.LocalPorts() {
			r.forward(ctx, port)
		}
	}
	// The proxy is there even with no grant, so that it can name what was wanted.
	gate := &proxy.Proxy{Network: r.policy.network, Rules: r.rules, Refused: r.refused}
	if !r.spec.Namespaces {
		gate.Secret = newSecret()
	}
	port, err := r.serve(ctx, gate.Serve)
	if err != nil {
		return err
	}
	if maven := r.env.useProxy(port, gate.Secret); len(r.rules) > 0 || r.layout.MavenSettings != "" {
		if err := r.writeHome(".m2/settings.xml", "<settings><proxies>"+maven+"</proxies>"+r.layout.MavenSettings+"</settings>\n"); err != nil {
			return err
		}
	}
	if len(r.rules)+len(r.layout.Endpoints) == 0 {
		r.env["npm_config_maxsockets"] = "100000" // with no queue, npm reports a refusal at once
	}
	var npm []*proxy.Endpoint
	for _, e := range r.layout.Endpoints {
		endpoint := &proxy.Endpoint{
			Network: r.policy.network, Upstream: e.Upstream, Header: e.Header, Value: e.Value, Registry: e.Registry, Secret: "taskr-" + newSecret(),
		}
		if !e.Registry {
			endpoint.Answered = r.modelAnswered
		}
		r.tokens = append(r.tokens, "{{"+e.Name+".key}}", endpoint.Secret)
		if e.NPM {
			npm = append(npm, endpoint)
			continue
		}
		if port, err = r.serve(ctx, endpoint.Serve); err != nil {
			return err
		}
		r.tokens = append(r.tokens, "{{"+e.Name+".host}}", localAddress(port))
	}
	if len(npm) > 0 {
		if err := r.addNPM(ctx, *gate, npm); err != nil {
			return err
		}
	}
	if !r.spec.Namespaces {
		r.addBroker()
	}
	return nil
}

// forward lets the sandbox reach one port of the host's loopback.
func (r *run) forward(ctx context.Context, port int) {
	if slices.Contains(r.hostPorts, port) {
		return
	}
	r.hostPorts = append(r.hostPorts, port)
	if r.spec.Namespaces {
		dial := func() (net.Conn, error) { return r.policy.network.Dial(ctx, "tcp", "localhost:"+strconv.Itoa(port)) }
		r.spec.Listen = append(r.spec.Listen, port)
		r.servers[port] = func(ctx context.Context, l net.Listener) { proxy.Forward(ctx, l, dial) }
	}
}

// serve gives a server a port on the loopback that the sandbox sees.
func (r *run) serve(ctx context.Context, s server) (int, error) {
	if r.spec.Namespaces {
		port, err := r.freePort()
		r.spec.Listen, r.servers[port] = append(r.spec.Listen, port), s
		return port, err
	}
	listener, port, err := listen(0)
	if err == nil {
		r.hostPorts = append(r.hostPorts, port)
		go s(ctx, listener)
	}
	return port, err
}

func (r *run) freePort() (int, error) {
	if !r.spec.Namespaces {
		listener, port, err := listen(0)
		if err != nil {
			return 0, err
		}
		return port, listener.Close()
	}
	port := 61080 // above the ephemeral range
	for slices.Contains(r.hostPorts, port) {
		port++
	}
	r.hostPorts = append(r.hostPorts, port)
	return port, nil
}

func listen(port int) (net.Listener, int, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return nil, 0, err
	}
	return listener, int(netip.MustParseAddrPort(listener.Addr().String()).Port()), nil
}

func (r *run) addBroker() {
	config := broker.Config{Ports: r.hostPorts, Refused: func(to netip.AddrPort) { r.refused(to.String()) }}
	for _, rule := range r.spec.Rules {
		if rule.Access == stage.Own {
			config.Own = append(config.Own, rule.Path)
		}
		if rule.Access == stage.Own || rule.Access == stage.Write {
			config.Writable = append(config.Writable, rule.Path)
		}
	}
	r.broker = broker.New(config)
}

func (r *run) publish(ctx context.Context) error {
	for _, port := range r.Publish {
		listener, _, err := listen(port.Host)
		if err != nil {
			return &GrantError{"published port", strconv.Itoa(port.Host), err.Error(), "choose a free one with --publish HOSTPORT:PORT"}
		}
		if !r.spec.Namespaces && port.Host == port.Sandbox {
			listener.Close() // the command's own listener is on the host's loopback
			continue
		}
		r.cleanups = append(r.cleanups, func() { listener.Close() })
		go proxy.Forward(ctx, listener, func() (net.Conn, error) { return r.dialInside(ctx, port.Sandbox) })
	}
	return nil
}

func (r *run) dialInside(ctx context.Context, port int) (net.Conn, error) {
	errNoListener := errors.New("nothing listens there")
	if !r.spec.Namespaces {
		for _, ip := range []string{"127.0.0.1", "::1"} {
			if to := netip.AddrPortFrom(netip.MustParseAddr(ip), uint16(port)); r.broker.Owns(to) {
				return r.policy.network.Dial(ctx, "tcp", to.String())
			}
		}
		return nil, errNoListener
	}
	r.dialing.Lock()
	defer r.dialing.Unlock()
	if err := r.dial.Send(stage.Message{Kind: stage.Dial, Number: port}); err != nil {
		return nil, err
	}
	m, err := r.dial.Receive()
	if err != nil || m.FD == 0 {
		return nil, cmp.Or(err, errNoListener)
	}
	file := os.NewFile(uintptr(m.FD), fmt.Sprint("port ", port))
	defer file.Close()
	return net.FileConn(file)
}

func (r *run) refused(target string) {
	if host, port, _ := net.SplitHostPort(target); port == "443" || port == "80" {
		target = host
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if d := newDenial("network", target); len(r.result.Denials) < maxDenials && !slices.Contains(r.result.Denials, d) {
		r.result.Denials = append(r.result.Denials, d)
	}
}

// modelAnswered spares the wait while an agent retries what cannot succeed.
func (r *run) modelAnswered(status int) {
	const patience = 3
	r.mu.Lock()
	defer r.mu.Unlock()
	switch status = cmp.Or(status, http.StatusBadGateway); {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusTooManyRequests, status == http.StatusBadGateway:
		r.result.ModelRefusal = status
		if r.refusals++; r.refusals >= patience && r.Headless {
			r.giveUp()
		}
	case status >= http.StatusInternalServerError:
		r.result.ModelRefusal = status // it passes, and agents wait it out
	case status < http.StatusMultipleChoices:
		r.result.ModelRefusal, r.refusals = 0, 0
	}
}
