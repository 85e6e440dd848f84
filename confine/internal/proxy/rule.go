package proxy

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Rule is one network grant.
type Rule struct {
	host  string // a name, an address, "*.suffix" or "*"
	ports []int
}

// ParseRule reads HOST or HOST:PORT. A bare host means ports 443 and 80.
func ParseRule(text string) (Rule, error) {
	rule := Rule{host: text, ports: []int{443, 80}}
	if host, portText, err := net.SplitHostPort(text); err == nil {
		port, err := strconv.ParseUint(portText, 10, 16)
		if err != nil || port == 0 {
			return Rule{}, errors.New("write a host or HOST:PORT, with no scheme or path, and a port from 1 to 65535")
		}
		rule = Rule{host: host, ports: []int{int(port)}}
	}
	rule.host = canonicalHost(rule.host)
	valid := rule.host == "*" || isAddress(rule.host) || isHostName(strings.TrimPrefix(rule.host, "*."))
	if !valid {
		return Rule{}, errors.New("write a host such as pkgs.example.com, *.example.org or localhost:5432")
	}
	return rule, nil
}

// LocalPorts returns the rule's ports if it names the host's own loopback.
func (r Rule) LocalPorts() []int {
	if r.host == "localhost" || r.host == "127.0.0.1" || r.host == "::1" {
		return r.ports
	}
	return nil
}

// names reports whether the rule gives exactly this host, with no wildcard.
func (r Rule) names(host string, port int) bool {
	return r.host == host && slices.Contains(r.ports, port)
}

// covers reports whether the rule matches a host, by name or by wildcard.
func (r Rule) covers(host string, port int) bool {
	suffix, isWildcard := strings.CutPrefix(r.host, "*")
	if !isWildcard {
		return r.names(host, port)
	}
	return strings.HasSuffix(host, suffix) && slices.Contains(r.ports, port)
}

// canonicalHost gives all spellings of a name or an address one form.
func canonicalHost(host string) string {
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return ip.Unmap().WithZone("").String()
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// isHostName reports whether host is a well-formed DNS name in lower case.
func isHostName(host string) bool {
	const (
		maxLength  = 253
		characters = "abcdefghijklmnopqrstuvwxyz0123456789-_"
	)
	isForbidden := func(r rune) bool { return !strings.ContainsRune(characters, r) }
	for label := range strings.SplitSeq(host, ".") {
		if label == "" || label[0] == '-' || strings.ContainsFunc(label, isForbidden) {
			return false
		}
	}
	return len(host) <= maxLength
}

// specialRanges are not public, although netip takes them for global unicast.
var specialRanges = []string{
	"0.0.0.0/8",      // "this network"
	"100.64.0.0/10",  // carrier-grade NAT
	"192.0.0.0/24",   // protocol assignments
	"240.0.0.0/4",    // reserved
	"::/96",          // IPv4-compatible
	"fec0::/10",      // site-local
	"64:ff9b:1::/48", // local NAT64
}

// isPublic reports whether an address lies beyond this machine and its networks.
func isPublic(ip netip.Addr) bool {
	ip = ip.Unmap()
	if nat64 := netip.MustParsePrefix("64:ff9b::/96"); nat64.Contains(ip) {
		// Its last four bytes are the IPv4 address that it leads to.
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	if !ip.IsGlobalUnicast() || ip.IsPrivate() {
		return false
	}
	for _, prefix := range specialRanges {
		if netip.MustParsePrefix(prefix).Contains(ip) {
			return false
		}
	}
	return true
}
