package agent

import (
	"maps"
	"os"
	"slices"
	"strings"
)

// Report says what a new task's agent would get. It holds no secret.
type Report struct {
	Endpoints []Endpoint
	// Model is empty if the agent is left to its default.
	Model, ModelSource string
	// Settings are the files that were read, and Files those that are copied.
	Settings, Files    []string
	Variables, Servers []string
	LeftBehind         []Omission
}

// Endpoint is a place that the agent's requests go to.
type Endpoint struct {
	Address, AddressSource string
	// KeySource is empty for a server that gets no key.
	KeySource string
	// KeyIsVisible means that the agent can read the credential.
	KeyIsVisible bool
	// Headers names those that are added outside the sandbox.
	Headers []string
}

// Omission is something of the user's own set-up that a task does not get.
type Omission struct{ What, Why string }

// Report describes the session.
func (s *Session) Report() (Report, error) {
	needs, err := s.needs("/state", "/work")
	if err != nil {
		return Report{}, err
	}
	report := Report{
		Endpoints:   s.endpoints(),
		Model:       s.ownModel.value,
		ModelSource: s.ownModel.source,
		Settings:    s.own.settingsFiles,
		Servers:     s.servers.keys(),
	}
	if s.Model != "" {
		report.Model = s.Model
		report.ModelSource = "taskr's settings"
	}
	copied := s.own.expand(s.own.inherited)
	for _, root := range s.own.inherited {
		isPart := func(file inheritance) bool { return strings.HasPrefix(file.to+"/", root.to+"/") }
		if slices.ContainsFunc(copied, isPart) {
			report.Files = append(report.Files, root.from)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.own.variables)) {
		v := s.own.variables[name]
		given, isGiven := needs.env[name]
		switch {
		case isGiven && given == v.value:
			report.Variables = append(report.Variables, name)
		case isGiven, s.usesOutside(name):
		case v.source != "$"+name, matchesAny(s.variablesOfInterest, name):
			s.own.omit(v.source, "env under [agents."+s.Name+"] does not name it")
		}
	}
	if s.subscription != nil && !s.sharesLogin && !slices.Contains(report.Settings, s.subscription.onHost(s.own.host)) {
		if _, err := os.Stat(s.subscription.onHost(s.own.host)); err == nil {
			s.own.omit(s.subscription.onHost(s.own.host), "a task gets a login through `taskr login "+s.Name+" --subscription`")
		}
	}
	report.LeftBehind = s.own.leftBehind
	return report, nil
}

// usesOutside reports whether a variable has its effect in one of the routes.
func (s *Session) usesOutside(name string) bool {
	v := s.own.variables[name]
	return slices.ContainsFunc(s.routes, func(r route) bool {
		isTransport := name == r.certificates || slices.Contains(proxyVariables, name)
		isHeaders := len(r.headers) > 0 && strings.HasSuffix(name, "_CUSTOM_HEADERS")
		return v.source == r.key.source || v.source == r.address.source || isTransport || isHeaders
	})
}

func (s *Session) endpoints() []Endpoint {
	var endpoints []Endpoint
	for _, r := range s.routes {
		endpoints = append(endpoints, Endpoint{
			Address:       r.publicURL(),
			AddressSource: r.address.source,
			KeySource:     r.key.source,
			Headers:       slices.Sorted(maps.Keys(r.headers)),
		})
	}
	if s.sharesLogin {
		endpoints = append(endpoints, Endpoint{
			Address:       strings.Join(slices.Concat(s.subscription.hosts, s.grantedHosts), ", "),
			AddressSource: "the subscription",
			KeySource:     "`taskr login --subscription`",
			KeyIsVisible:  true,
		})
	}
	if s.direct != "" {
		endpoints = append(endpoints, Endpoint{
			Address:       strings.Join(s.grantedHosts, ", "),
			AddressSource: s.direct,
			KeySource:     "the agent's own grants",
			KeyIsVisible:  true,
		})
	}
	return endpoints
}
