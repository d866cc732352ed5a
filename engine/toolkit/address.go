package toolkit

import (
	"fmt"
	"net/netip"
	"slices"
)

// specialRanges are the addresses that are not on the public internet, after
// IANA's special-purpose registries. The first that holds an address names it.
var specialRanges = []struct {
	kind     string
	prefixes []netip.Prefix
}{
	{"a loopback", prefixes("127.0.0.0/8", "::1/128")},
	{"an unspecified", prefixes("0.0.0.0/8", "::/128")},
	{"a private", prefixes("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fec0::/10", "64:ff9b:1::/48")},
	{"a link-local", prefixes("169.254.0.0/16", "fe80::/10")},
	{"a carrier-grade NAT", prefixes("100.64.0.0/10")},
	{"a multicast", prefixes("224.0.0.0/4", "ff00::/8")},
	{"a cloud platform's internal", prefixes("168.63.129.16/32")},
	{"a reserved", prefixes(
		"192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4",
		"2001::/23", "2001:db8::/32", "3fff::/20",
		"::/3", "4000::/2", "8000::/1", // all of IPv6 but 2000::/3
	)},
}

// These ranges carry an IPv4 address, to which a gateway passes the connection.
var (
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

func prefixes(texts ...string) []netip.Prefix {
	parsed := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		parsed[i] = netip.MustParsePrefix(text)
	}
	return parsed
}

// refusedAddressError says why an address is not public.
type refusedAddressError struct {
	addr netip.Addr
	kind string
}

func (e refusedAddressError) Error() string { return fmt.Sprintf("%s is %s address", e.addr, e.kind) }

// CheckAddress returns an error unless addr is on the public internet or in an
// allowed range. An IPv6 form of an IPv4 address counts as that address. Apply
// it to the address that is dialled, since a name can lead anywhere.
func CheckAddress(addr netip.Addr, allowed []netip.Prefix) error {
	addr = addr.WithZone("").Unmap() // a prefix contains no address in those forms
	holds := func(p netip.Prefix) bool { return p.Contains(addr) }
	switch raw := addr.As16(); {
	case !addr.IsValid():
		return refusedAddressError{addr, "not an"}
	case slices.ContainsFunc(allowed, holds):
		return nil
	case holds(nat64):
		return CheckAddress(netip.AddrFrom4([4]byte(raw[12:])), allowed)
	case holds(sixToFour):
		return CheckAddress(netip.AddrFrom4([4]byte(raw[2:6])), allowed)
	}
	for _, special := range specialRanges {
		if slices.ContainsFunc(special.prefixes, holds) {
			return refusedAddressError{addr, special.kind}
		}
	}
	return nil
}
