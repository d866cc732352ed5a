package toolkit

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyPublicAddressesPass(t *testing.T) {
	t.Parallel()
	for kind, addresses := range map[string]string{
		"loopback":    "127.0.0.1 127.255.255.254 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::",
		"unspecified": "0.0.0.0 0.1.2.3 :: ::ffff:0.0.0.0",
		"private":     "10.0.0.0 172.16.0.0 172.31.255.255 192.168.1.1 fc00::1 fd00:ec2::254 fec0::1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::808:808",
		"link-local":  "169.254.169.254 fe80::1 fe80::1%eth0 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe::1",
		"NAT":         "100.64.0.0 100.100.100.200 100.127.255.255",
		"multicast":   "224.0.0.1 239.255.255.255 ff02::1",
		"internal":    "168.63.129.16",
		"reserved":    "255.255.255.255 240.0.0.1 192.0.0.192 192.0.2.1 198.18.0.1 ::127.0.0.1 ::ffff:0:127.0.0.1 100::1 2001::1 2001:db8::1 5f00::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			assert.ErrorContains(t, CheckAddress(netip.MustParseAddr(address), nil), kind+" address", address)
		}
	}
	for address := range strings.FieldsSeq("1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 " +
		"2606:4700::1111 2001:4860::8888 ::ffff:8.8.8.8 64:ff9b::8.8.8.8 2002:808:808::1") {
		assert.NoError(t, CheckAddress(netip.MustParseAddr(address), nil), address)
	}
	assert.Error(t, CheckAddress(netip.Addr{}, prefixes("::/0")))
}

func TestAllowedRangesPassAndNoOthers(t *testing.T) {
	t.Parallel()
	allowed := prefixes("10.1.0.0/16", "127.0.0.1/32", "fe80::/64")
	for address, passes := range map[string]bool{
		"10.1.2.3": true, "::ffff:10.1.2.3": true, "127.0.0.1": true, "fe80::1%eth0": true, "1.1.1.1": true,
		"10.2.0.0": false, "127.0.0.2": false, "::1": false, "169.254.169.254": false,
	} {
		assert.Equal(t, passes, CheckAddress(netip.MustParseAddr(address), allowed) == nil, address)
	}
}

// net/http never proxies a loopback address, so no local server can show this.
func TestGuardedClientIgnoresProxyVariables(t *testing.T) {
	t.Parallel()
	assert.Nil(t, guardedClient(nil).Transport.(*http.Transport).Proxy)
}
