package main

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"atelier/engine/project"
	"atelier/handlers"
)

func tokensOf(env project.Env) ([]handlers.Token, error) {
	tokens, err := handlers.ParseTokens(env.Get("ATELIER_TOKEN"))
	if err != nil {
		return nil, fmt.Errorf("ATELIER_TOKEN: %w", err)
	}
	return tokens, nil
}

// ownSecret is what a command shows a server: the first token with full rights.
func ownSecret(tokens []handlers.Token) string {
	if len(tokens) == 0 {
		return ""
	}
	return tokens[max(0, slices.IndexFunc(tokens, func(t handlers.Token) bool { return !t.ChatOnly }))].Secret
}

func (s settings) onLoopback() bool {
	host, _, _ := net.SplitHostPort(s.addr) // checkAddr reports a wrong one
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && ip.IsLoopback())
}

func (s settings) checkAddr() error {
	_, port, err := net.SplitHostPort(s.addr)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("--addr %s: write a host and a port up to 65535, as in %s", s.addr, defaultAddr)
	}
	if !s.onLoopback() && len(s.tokens) == 0 {
		return fmt.Errorf("--addr %s is not a loopback address, so anyone who reached it could run your tools: "+
			"set ATELIER_TOKEN to a secret, such as `openssl rand -hex 24` makes, or use 127.0.0.1:%s", s.addr, port)
	}
	return nil
}

// allowedRanges may get webhooks, beside the public internet.
func (s settings) allowedRanges() (ranges []netip.Prefix, _ error) {
	if s.onLoopback() {
		ranges = handlers.Loopback()
	}
	for _, text := range s.webhookRanges {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, fmt.Errorf("--allow-webhooks %s is no range of addresses: write one as in 10.0.0.0/8, or 10.1.2.3/32", text)
		}
		ranges = append(ranges, prefix)
	}
	return ranges, nil
}

// reachable is an address at which this machine finds a listener, which may be on all its interfaces.
func reachable(listener net.Listener) string {
	addr := listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		return "127.0.0.1:" + strconv.Itoa(addr.Port)
	}
	return addr.String()
}
